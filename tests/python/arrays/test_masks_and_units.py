"""Arrays that mean more than their numbers, in every place that takes an array."""

import collections

import astropy.units
import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import pint
import polars
import pyarrow
import pytest
import xarray as xr
from astropy.nddata import CCDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked

import tenfold

X = np.array([1.0, 2, 6])
LABELLED = xr.DataArray(X, dims="t")
GAPPED = np.ma.array([1.0, -999, 3], mask=[0, 1, 0])


class Wrapper:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class WithUfuncs(Wrapper):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


class WithOperators(np.ndarray):
    def __sub__(self, other):
        return NotImplemented


class MaskedWithUfuncs(np.ma.MaskedArray):
    def __array_function__(self, *args):
        return super().__array_function__(*args)


class Metres(pd.api.extensions.ExtensionDtype):
    name, type, kind = "metres", float, "f"

    @classmethod
    def construct_array_type(cls):
        return Lengths


class Lengths(Wrapper, pd.api.extensions.ExtensionArray):
    dtype = Metres()

    def __len__(self):
        return len(self.values)

    def __getitem__(self, key):
        return Lengths(self.values[key])

    def copy(self):
        return self


def kilometres(values):
    return astropy.units.Quantity(values, "km", dtype=None)


OVERRIDING = {
    "astropy": kilometres,
    "astropy's Masked": Masked,
    "pint": lambda values: pint.Quantity(values, "km"),
    "ufuncs": WithUfuncs,
    "operators": lambda values: values.view(WithOperators),
    "masked subclass": lambda values: values.view(MaskedWithUfuncs),
    "inside a masked array": lambda values: np.ma.array(kilometres(values)),
    "through __array__": lambda values: Wrapper(kilometres(values)),
}
#: Each is given the function that wraps an array.
PLACES = {
    "input": lambda wrap: tenfold.sum(wrap(X)),
    "input of a window": lambda wrap: tenfold.moving("max", wrap(X), 2),
    "second operand": lambda wrap: tenfold.squared_distance(X, wrap(X)),
    "weights": lambda wrap: tenfold.average(X, weights=wrap(X)),
    "weights by name": lambda wrap: tenfold.average(LABELLED, weights=wrap(X), dim="t"),
    "describe": lambda wrap: tenfold.describe(wrap(X)),
}
PLACES_WITHOUT_MASKS = {
    "where": lambda wrap: tenfold.sum(X, where=wrap(X > 0)),
    "labels": lambda wrap: tenfold.grouped("sum", X, wrap(np.arange(3))),
    "labels by value": lambda wrap: tenfold.grouped("sum", LABELLED, wrap(X), dim="t"),
    "offsets": lambda wrap: tenfold.segmented("sum", X, wrap(np.arange(3))),
    "mean": lambda wrap: tenfold.var(np.ones((2, 3)), 0, mean=wrap(X[None])),
    "bias": lambda wrap: tenfold.layer_norm(X, bias=wrap(X)),
    "q": lambda wrap: tenfold.quantile(X, wrap(X / 10)),
    "item": lambda wrap: tenfold.sum([[X], (wrap(X),)]),
    "item of a deque": lambda wrap: tenfold.sum(collections.deque([wrap(X)])),
    "chunk": lambda wrap: tenfold.Accumulator("sum").update(wrap(X)).result(),
    "chunk's mask": lambda wrap: tenfold.Accumulator("sum").update(X, where=wrap(X > 0)).result(),
}


@pytest.mark.parametrize("place", PLACES | PLACES_WITHOUT_MASKS)
@pytest.mark.parametrize("kind", OVERRIDING)
def test_a_class_with_its_own_arithmetic_is_refused(kind, place):
    with pytest.raises(TypeError, match="pass its plain values"):
        (PLACES | PLACES_WITHOUT_MASKS)[place](OVERRIDING[kind])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda values: xr.DataArray(pint.Quantity(values, "km"), dims="t"),
        lambda values: xr.DataArray(da.from_array(kilometres(values), 2, asarray=False), dims="t"),
        lambda values: pd.Series(Lengths(values)),
        lambda values: pd.Index(Lengths(values)),
        Lengths,
    ],
)
def test_units_inside_a_container_are_refused(wrap, place):
    with pytest.raises(TypeError, match="pass its plain values"):
        PLACES[place](wrap)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tenfold.sum(xr.DataArray(pint.Quantity(X, "km"), dims="t"), dim="t"),
        lambda: tenfold.sum(xr.Dataset({"x": ("t", pint.Quantity(X, "km"))}), dim="t"),
        lambda: tenfold.sum(pd.DataFrame({"a": X, "b": Lengths(X)}), dim="index"),
        lambda: tenfold.sum(pd.DataFrame({"a": X, "b": Lengths(X)}), 1),
        lambda: tenfold.sum(da.from_array(X, 2).map_blocks(kilometres)),
        lambda: tenfold.sum(da.from_array(X, 2).map_blocks(kilometres, meta=X[:0])).compute(),
        lambda: tenfold.sum([pint.Quantity(1.0, "km"), pint.Quantity(1.0, "m")]),
        lambda: tenfold.sum(X, initial=5 * astropy.units.percent),
        lambda: tenfold.sum(X * 1j, initial=kilometres(1.0)),
        lambda: tenfold.moving("sum", X, 2, fill_value=pint.Quantity(5.0, "percent")),
        lambda: tenfold.cumsum(X, out=kilometres(X)),
        lambda: tenfold.cumsum(X, out=X.copy().view(MaskedWithUfuncs)),
    ],
)
def test_units_elsewhere_are_refused(call):
    with pytest.raises(TypeError, match="pass its plain values"):
        call()


@pytest.mark.parametrize("place", PLACES)
def test_a_mask_through_dunder_array_acts_as_a_masked_array_does(place):
    def masked(values):
        return np.ma.array(values, mask=[0, 0, 1])

    found = str(PLACES[place](lambda values: Wrapper(masked(values))))
    assert found == str(PLACES[place](masked)) != str(PLACES[place](lambda values: values + 1))


@pytest.mark.parametrize("place", PLACES_WITHOUT_MASKS)
def test_a_mask_that_cannot_count_is_refused_unless_it_hides_nothing(place):
    call = PLACES_WITHOUT_MASKS[place]
    with pytest.raises(TypeError, match="masked"):
        call(lambda values: Wrapper(np.ma.array(values, mask=[0, 0, 1])))
    found = call(lambda values: Wrapper(np.ma.array(values, mask=False)))
    np.testing.assert_array_equal(found, call(np.asarray))


def test_masked_numbers_and_masked_chunks_of_a_mask_are_refused():
    with pytest.raises(TypeError, match="masked"):
        tenfold.sum(X, initial=np.ma.masked)
    with pytest.raises(TypeError, match="masked"):
        tenfold.softmax(da.from_array(X), where=da.from_array(GAPPED != 0))


def test_a_mean_may_be_masked_where_the_input_is():
    x = np.ma.stack([GAPPED, 3 * GAPPED])
    assert tenfold.var(x, 0, mean=x.mean(0, keepdims=True)).tolist() == [1, None, 9]


def test_a_mask_survives_broadcasting():
    frame, rows = pd.DataFrame({"a": X, "b": [1, 2, 6]}), da.from_array(np.stack([X, X]), 2)
    assert tenfold.average(frame, weights=GAPPED, dim="index").tolist() == [4.75] * 2
    assert tenfold.average(frame.convert_dtypes(), 0, GAPPED).tolist() == [4.75] * 2
    for other in (GAPPED, da.from_array(GAPPED, 1)):
        assert tenfold.vecdot(rows, other).compute().tolist() == [19] * 2
        assert tenfold.vecdot(other, rows).compute().tolist() == [19] * 2


def test_the_total_weight_on_dask_leaves_out_what_is_masked():
    lazy, gapped = da.from_array(X, 2), da.from_array(GAPPED, 2)
    for x, weights, total in ((gapped, X, 7), (lazy, GAPPED, 4), (lazy, gapped, 4)):
        assert da.compute(tenfold.average(x, weights=weights, returned=True)[1]) == (total,)


def test_the_masks_of_real_libraries_count(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("t", 3)
        variable = file.createVariable("x", "f8", "t", fill_value=-999)
        variable[:] = GAPPED
        assert tenfold.mean(variable) == 2
        assert tenfold.describe(variable)["tensors"][0]["min"] == 1
    assert tenfold.mean(MaskedColumn(GAPPED)) == 2
    assert tenfold.mean(CCDData(GAPPED.data, mask=GAPPED.mask, unit="adu")) == 2


@pytest.mark.parametrize(
    "wrap",
    [
        polars.Series,
        polars.DataFrame,
        pyarrow.array,
        lambda values: pyarrow.chunked_array([values]),
        pd.Index,
        pd.array,
        pd.arrays.SparseArray,
        xr.DataArray,
        lambda values: xr.Variable("t", da.from_array(values)),
        lambda values: values[None].view(np.matrix),
        lambda values: values.view(np.memmap),
        Wrapper,
    ],
)
def test_arrays_that_are_just_their_numbers_are_taken(wrap):
    assert tenfold.sum(wrap(X)) == 9
    assert tenfold.sum([wrap(X), wrap(X)]) == 18
