"""The package shows its public names, and no others."""

import pickle

import tenfold


def test_nothing_else_looks_public():
    assert {name for name in vars(tenfold) if name[0] != "_"} - {
        "backend",
        "openvino",
        "ort",
        "torch",
    } <= set(tenfold.__all__)


def test_pickles_name_no_private_module():
    for name in tenfold.__all__:
        assert b"tenfold._" not in pickle.dumps(getattr(tenfold, name))
