"""Finds the manual's pages and the public docstrings, and runs their examples."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import numpy as np

import tenfold

ROOT = Path(__file__).parents[3]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.S | re.M)


def suite_for(examples):
    """The folder of tests whose environment has what the examples use."""
    if re.search(r"^>>> .*(torch|openvino)", examples, re.M):
        return "peers"
    return "plugin" if re.search(r"^>>> .*(tenfold\.ort|compare\()", examples, re.M) else "python"


def pages_for(suite):
    examples = {page: "\n".join(blocks_of(page, "pycon")) for page in PAGES}
    return [page for page, text in examples.items() if text and suite_for(text) == suite]


def functions_of(module):
    return [each for name in module.__all__ if inspect.isfunction(each := getattr(module, name))]


def methods_of(kind):
    members = inspect.getmembers(kind, inspect.isroutine)
    return [method for name, method in members if not name.startswith("_")]


def enter_a_folder_with_models(folder, monkeypatch):
    """The examples may write files, and read those of the repository and a `model.onnx`."""
    (folder / "tests").symlink_to(ROOT / "tests")
    shutil.copy(ROOT / "tests/data/models/softmax_manual_opset18.onnx", folder / "model.onnx")
    monkeypatch.chdir(folder)


def check_examples(text, name, names):
    test = doctest.DocTestParser().get_doctest(text, names, name, name, 0)
    # torch.compile leaves names of its own among the globals, and removes them at exit.
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def check_page(page):
    check_examples("\n".join(blocks_of(page, "pycon")), page, {})


def check_docstring(thing, **names):
    """An example calls its function by the bare name, and a method through its class."""
    name = thing.__qualname__.partition(".")[0]
    own = getattr(tenfold, name) if "." in thing.__qualname__ else thing
    check_examples(thing.__doc__, name, {"np": np, "tenfold": tenfold, name: own, **names})
