import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_includes_run_as_the_architecture_page_says():
    layers = re.findall(r"^\| `src/([\w/]+)/`", (ROOT / "docs/architecture.md").read_text(), re.M)

    def depth_of(path):
        return max(depth for depth, layer in enumerate(layers) if path.startswith(f"{layer}/"))

    sources = sorted((ROOT / "src").rglob("*.*"))
    assert len(sources) > 100
    for source in sources:
        own = source.relative_to(ROOT / "src").as_posix()
        for included in re.findall(r'#include "(?!tenfold/)(.*)"', source.read_text()):
            assert depth_of(included) <= depth_of(own), f"{own} includes {included}"
            if own.startswith("formats/") and included.startswith("formats/"):
                assert own.split("/")[1] == included.split("/")[1], f"{own} includes {included}"
