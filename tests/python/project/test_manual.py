"""The examples that need a runtime or PyTorch run in tests/plugin and tests/peers."""

import importlib.metadata
import inspect
import re

import pytest

import manual
import tenfold
import tenfold.openvino
import tenfold.ort
from manual import ROOT, read

CALLABLES = [
    *manual.functions_of(tenfold),
    tenfold.Accumulator,
    *manual.methods_of(tenfold.Accumulator),
    *manual.methods_of(tenfold.Model),
]
OF_THE_RUNTIMES = [*manual.functions_of(tenfold.ort), *manual.functions_of(tenfold.openvino)]


def name_of(thing):
    return f"{thing.__module__}.{thing.__qualname__}"


def names_in_the_tables_of(page):
    cells = re.findall(r"^\| (`.*?) \|", read(page), re.M)
    return sorted(re.findall(r"`(\w+)`", " ".join(cells)))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", read(page)), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def without_indentation(code):
    return "\n".join(line.strip() for line in code.splitlines())


@pytest.mark.parametrize("page", manual.pages_for("python"))
def test_examples_give_what_they_show(page, tmp_path, monkeypatch):
    manual.enter_a_folder_with_models(tmp_path, monkeypatch)
    manual.check_page(page)


@pytest.mark.parametrize(
    "thing",
    [
        each
        for each in [*CALLABLES, tenfold.Model]
        if manual.suite_for(inspect.getdoc(each)) == "python"
    ],
    ids=name_of,
)
def test_each_docstring_has_an_example_that_holds(thing, tmp_path, monkeypatch):
    manual.enter_a_folder_with_models(tmp_path, monkeypatch)
    manual.check_docstring(thing)


@pytest.mark.parametrize("thing", [*CALLABLES, *OF_THE_RUNTIMES], ids=name_of)
def test_each_docstring_describes_its_parameters_in_order(thing):
    section = inspect.getdoc(thing).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^(?:\*\*)?(\w[\w, ]*?)(?: : .*)?\n    \S", section, re.M)
    described = [name for entry in entries for name in entry.split(", ")]
    assert described == [name for name in inspect.signature(thing).parameters if name != "self"]


@pytest.mark.parametrize("page", manual.PAGES)
def test_each_row_of_a_table_has_as_many_cells_as_its_header(page):
    for table in re.findall(r"(?:^\|.*\n)+", read(page), re.M):
        widths = {len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}
        assert len(widths) == 1, table.splitlines()[0]


def test_no_python_example_escapes_the_tests():
    assert [page for page in manual.PAGES if manual.blocks_of(page, "python")] == []


def test_the_c_and_cpp_examples_are_excerpts_of_programs():
    """tests/api/installed_library.sh builds and runs those in examples/."""
    files = [*ROOT.glob("examples/*.c*"), *ROOT.glob("plugins/openvino/example/*.cpp")]
    programs = without_indentation("\n".join(map(read, files)))
    # A host of ONNX Runtime needs that runtime's library, which no build here links.
    for page in set(manual.PAGES) - {"docs/guides/onnx-runtime.md"}:
        for block in manual.blocks_of(page, "(?:c|cpp)"):
            assert without_indentation(block) in programs, f"{page}:\n{block}"


def test_the_index_has_each_name_once():
    public = [name for name in tenfold.__all__ if name[0] != "_"]
    assert names_in_the_tables_of("docs/reference/functions.md") == sorted(public)


def test_the_c_page_has_each_function_once():
    declared = re.findall(r"TENFOLD_API [^(]*?(\w+)\(", read("include/tenfold/tenfold.h"))
    assert names_in_the_tables_of("docs/reference/c.md") == sorted(declared)


@pytest.mark.parametrize("page", manual.PAGES)
def test_links_lead_to_pages_and_their_headings(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", read(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_or_the_performance_page_links_to_each_page():
    links = read("README.md") + read("docs/reference/performance.md").replace("](../", "](docs/")
    assert [page for page in manual.PAGES[1:] if f"]({page})" not in links] == []


def test_the_package_and_the_library_have_one_version():
    assert importlib.metadata.version("tenfold") == tenfold.__version__
