#define TENFOLD_IMPORTS_NUMPY
#include "arrays.hpp"

#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "core/dtype_traits.hpp"

namespace tenfold::python {
namespace {

/// In the order of `DType`.
constexpr std::array<int, kDTypeCount> kTypeNumbers = {
    NPY_BOOL,   NPY_INT8, NPY_INT16,  NPY_INT32,   NPY_INT64,   NPY_UINT8,  NPY_UINT16, NPY_UINT32,
    NPY_UINT64, NPY_HALF, NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64, NPY_NOTYPE, NPY_NOTYPE};

/// By `DType`. Null for those that NumPy has.
std::array<PyObject*, kDTypeCount> stand_in_descrs = {};

}  // namespace

const char* advice_for_dtype(char kind) {
  switch (kind) {
    case 'c':
      return "here it takes only real numbers, such as x.real and x.imag, or abs(x)";
    case 'O':
      return "Python objects are not numbers of one type; if all are real numbers, "
             "numpy.asarray(x, dtype=float) rounds them to float64";
    case 'M':
    case 'm':
      return "here it takes no dates or durations; x.astype('int64') converts them, NaT too";
    default:
      return "convert it, with astype() or a tensor's to(), to bool, an integer, or a float of 16, "
             "32 or 64 bits";
  }
}

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    if (kTypeNumbers[i] != NPY_NOTYPE) continue;
    const auto dtype = static_cast<DType>(i);
    nb::list fields;
    fields.append(nb::make_tuple((std::string(name_of(dtype)) + "_bits").c_str(),
                                 size_of(dtype) == 1 ? "u1" : "=u2"));
    stand_in_descrs[i] = nb::module_::import_("numpy").attr("dtype")(fields).release().ptr();
  }
}

nb::dict stand_ins() {
  nb::dict by_name;
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    if (stand_in_descrs[i] != nullptr)
      by_name[std::string(name_of(static_cast<DType>(i))).c_str()] = nb::handle(stand_in_descrs[i]);
  }
  return by_name;
}

nb::handle raw_bfloat16() { return stand_in_descrs[static_cast<std::size_t>(DType::bfloat16)]; }

DType dtype_of(PyArray_Descr* descr) {
  const int number = descr->type_num;
  if (number == NPY_FLOAT32) return DType::float32;
  if (number == NPY_FLOAT64) return DType::float64;
  if (number == NPY_HALF) return DType::float16;
  if (number == NPY_BOOL) return DType::boolean;
  if (PyTypeNum_ISINTEGER(number)) {
    // The size decides, since long and long long are distinct types with the same bits.
    const DType narrowest = PyTypeNum_ISSIGNED(number) ? DType::int8 : DType::uint8;
    const auto size = static_cast<unsigned>(PyDataType_ELSIZE(descr));
    return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(size));
  }
  const nb::handle object(reinterpret_cast<PyObject*>(descr));
  // The package ml_dtypes names its scalar types as Tenfold names its dtypes.
  const nb::str scalar = nb::handle(reinterpret_cast<PyObject*>(descr->typeobj)).attr("__name__");
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (stand_in_descrs[i] != nullptr &&
        (object.is(stand_in_descrs[i]) || name_of(dtype) == scalar.c_str()))
      return dtype;
  }
  const std::string message = std::string("Tenfold does not support dtype ") +
                              nb::str(object).c_str() + ": " + advice_for_dtype(descr->kind);
  throw nb::type_error(message.c_str());
}

nb::object descr_of(DType dtype) {
  if (PyObject* stand_in = stand_in_descrs[static_cast<std::size_t>(dtype)])
    return nb::borrow(stand_in);
  return nb::steal(reinterpret_cast<PyObject*>(
      PyArray_DescrFromType(kTypeNumbers[static_cast<std::size_t>(dtype)])));
}

PyArrayObject* as_array(nb::handle object) {
  if (!PyArray_Check(object.ptr())) throw nb::type_error("expected a NumPy array");
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

std::optional<View> optional_view(nb::handle array) {
  return array.is_none() ? std::nullopt : std::optional(view_of<const void*>(as_array(array)));
}

nb::object make_array(nb::handle descr, const Dims& shape, const Dims& strides, const void* data,
                      nb::handle owner) {
  static_assert(sizeof(npy_intp) == sizeof(std::int64_t));
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(descr.inc_ref().ptr()),
      static_cast<int>(shape.size()), reinterpret_cast<const npy_intp*>(shape.data()),
      reinterpret_cast<const npy_intp*>(strides.data()), const_cast<void*>(data), 0, nullptr));
  if (!array.is_valid() ||
      (data != nullptr && PyArray_SetBaseObject(as_array(array), owner.inc_ref().ptr()) != 0)) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace tenfold::python
