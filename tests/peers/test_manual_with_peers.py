import functools
import re

import pytest
import torch

import manual
import tenfold.openvino
import tenfold.torch

TORCH_FUNCTIONS = manual.functions_of(tenfold.torch)


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    manual.enter_a_folder_with_models(tmp_path, monkeypatch)


@pytest.mark.parametrize("page", manual.pages_for("peers"))
def test_examples_give_what_they_show(page):
    manual.check_page(page)


@pytest.mark.parametrize("function", [*manual.functions_of(tenfold.openvino), *TORCH_FUNCTIONS])
def test_each_docstring_has_an_example_that_holds(function):
    manual.check_docstring(function, torch=torch)


@pytest.mark.parametrize("function", TORCH_FUNCTIONS)
def test_each_docstring_refers_to_a_namesake_in_pytorch(function):
    path = re.search(r"parameters .* `torch\.([\w.]+)`", function.__doc__)[1].split(".")
    assert path[-1] == function.__name__
    assert callable(functools.reduce(getattr, path, torch))
