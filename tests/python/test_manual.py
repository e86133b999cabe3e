import doctest
import importlib.metadata
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import tenfold

ROOT = Path(__file__).parents[2]


def check_examples(text, name, names):
    test = doctest.DocTestParser().get_doctest(text, names, name, name, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def check_page(page):
    check_examples("\n".join(re.findall(r"```pycon\n(.*?)```", read(page), re.S)), page, {})


def names_in_the_tables_of(page):
    cells = re.findall(r"^\| (`.*?) \|", read(page), re.M)
    return sorted(re.findall(r"`(\w+)`", " ".join(cells)))


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/functions.md",
        "docs/guarantees.md",
        "docs/python.md",
        "docs/models.md",
        "docs/formats.md",
        "docs/optimizer.md",
        "docs/statistics.md",
        "docs/order-statistics.md",
        "docs/domains.md",
        "docs/scaling-out.md",
        "docs/libraries.md",
        "docs/accelerate.md",
    ],
)
def test_examples_give_what_they_show(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    check_page(page)


def test_the_example_that_writes_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_page("docs/data-files.md")


def test_each_function_of_arrays_has_an_example_that_holds():
    functions = {
        name: each
        for name in tenfold.__all__
        if inspect.isfunction(each := getattr(tenfold, name))
        and "dim" in inspect.signature(each).parameters
    }
    assert {"sum", "moving", "softmax", "top_k"} <= set(functions)
    for name, function in {**functions, "describe": tenfold.describe}.items():
        check_examples(function.__doc__, name, {"np": np, name: function})


def test_the_index_has_each_name_once():
    public = [name for name in tenfold.__all__ if name[0] != "_"]
    assert names_in_the_tables_of("docs/functions.md") == sorted(public)


def test_the_c_page_has_each_function_once():
    declared = re.findall(r"TENFOLD_API [^(]*?(\w+)\(", read("include/tenfold/tenfold.h"))
    assert names_in_the_tables_of("docs/c.md") == sorted(declared)


def test_links_lead_to_pages():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", read(page)):
            assert (page.parent / target).exists(), page


def test_the_package_and_the_library_have_one_version():
    assert importlib.metadata.version("tenfold") == tenfold.__version__
