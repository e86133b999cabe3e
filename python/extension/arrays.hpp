#pragma once

// NumPy's arrays and dtypes, seen as Tenfold's.

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tenfold_numpy_api
#ifndef TENFOLD_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <optional>

#include "tenfold/tenfold.hpp"

namespace tenfold::python {

namespace nb = nanobind;

/// Loads NumPy's C API. Call it before anything else here.
void import_numpy();

/// By name, the record dtypes that stand for bfloat16 and the 8-bit floats in arrays that come from
/// other libraries, so that those do not need the ml_dtypes package.
nb::dict stand_ins();
nb::handle raw_bfloat16();

/// What a message advises for a dtype that is not supported, by NumPy's letter for its kind.
const char* advice_for_dtype(char kind);

/// Raises TypeError, with advice, for a dtype that is not supported.
DType dtype_of(PyArray_Descr* descr);

inline DType dtype_of(nb::handle descr) {
  return dtype_of(reinterpret_cast<PyArray_Descr*>(descr.ptr()));
}

/// A dtype that NumPy lacks gives its stand-in.
nb::object descr_of(DType dtype);

/// Raises TypeError for anything else.
PyArrayObject* as_array(nb::handle object);

template <class Pointer>
BasicView<Pointer> view_of(PyArrayObject* array) {
  BasicView<Pointer> view;
  view.data = PyArray_DATA(array);
  view.dtype = dtype_of(PyArray_DESCR(array));
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    view.shape.push_back(PyArray_DIM(array, axis));
    view.strides.push_back(PyArray_STRIDE(array, axis));
  }
  view.byte_swapped = PyArray_ISBYTESWAPPED(array);
  return view;
}

/// None gives nothing.
std::optional<View> optional_view(nb::handle array);

/// A new array; or, given `data`, a read-only view that keeps `owner` alive.
nb::object make_array(nb::handle descr, const Dims& shape, const Dims& strides,
                      const void* data = nullptr, nb::handle owner = {});

}  // namespace tenfold::python
