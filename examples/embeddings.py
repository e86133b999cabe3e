"""The L2 norm of each token, and the mean of each channel, of a real embedding matrix.

It needs the extra `examples`, and downloads the model (90 MB) from Hugging Face.
"""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

import tenfold

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), framework="numpy") as weights:
        embeddings = weights.get_tensor("embeddings.word_embeddings.weight")
    print(f"{MODEL}: {embeddings.dtype} {embeddings.shape}")

    norms = tenfold.l2(embeddings, axis=1)
    means = tenfold.mean(embeddings, axis=0)
    for name, token in (("shortest", tenfold.argmin(norms)), ("longest", tenfold.argmax(norms))):
        print(f"the {name} vector is token {token}'s, with norm {norms[token]:.4f}")
    print(f"the channels' means run from {tenfold.min(means):.4f} to {tenfold.max(means):.4f}")

    wide = embeddings.astype(np.float64)
    for name, ours, numpys, truth in (
        ("norms", norms, np.linalg.norm(embeddings, axis=1), np.linalg.norm(wide, axis=1)),
        ("means", means, embeddings.mean(axis=0), wide.mean(axis=0)),
    ):
        ulp = np.spacing(np.abs(truth).astype(np.float32))
        errors = [np.max(np.abs(result - truth) / ulp) for result in (ours, numpys)]
        print(
            f"largest error of the {name}, in ulp: Tenfold {errors[0]:.1f}, NumPy {errors[1]:.1f}"
        )


if __name__ == "__main__":
    main()
