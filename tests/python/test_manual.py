import doctest
import importlib.metadata
import re
from pathlib import Path

import pytest

import tenfold

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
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
    blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page, page, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_the_package_and_the_library_have_one_version():
    assert importlib.metadata.version("tenfold") == tenfold.__version__
