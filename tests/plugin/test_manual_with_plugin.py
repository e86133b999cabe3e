import pytest

import manual
import tenfold
import tenfold.ort


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    manual.enter_a_folder_with_models(tmp_path, monkeypatch)


@pytest.mark.parametrize("page", manual.pages_for("plugin"))
def test_examples_give_what_they_show(page):
    manual.check_page(page)


@pytest.mark.parametrize("function", [tenfold.compare, *manual.functions_of(tenfold.ort)])
def test_each_docstring_has_an_example_that_holds(function):
    manual.check_docstring(function)
