#include "dlpack.hpp"

#include <nanobind/ndarray.h>

#include <memory>

#include "arrays.hpp"
#include "core/dtype_traits.hpp"

namespace tenfold::python {
namespace {

using Imported = nb::ndarray<nb::ro>;

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (is_float(dtype)) code = dtype == DType::bfloat16 ? Code::Bfloat : Code::Float;
  if (dtype == DType::boolean) code = Code::Bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_from(nb::dlpack::dtype dtype) {
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    if (dlpack_dtype(static_cast<DType>(i)) == dtype) return static_cast<DType>(i);
  }
  throw nb::type_error(
      "Tenfold does not support this array's dtype: convert it to bool, an integer, or a float of "
      "16, 32 or 64 bits; for complex numbers, reduce the real and imaginary parts apart");
}

}  // namespace

nb::object from_dlpack(nb::handle source) {
  auto imported = std::make_unique<Imported>();
  if (!nb::try_cast(source, *imported, false) ||
      imported->device_type() != nb::device::cpu::value) {
    throw nb::type_error(
        "the array could not be read through DLPack: convert it with numpy.asarray");
  }
  const DType dtype = dtype_from(imported->dtype());
  Dims shape;
  Dims strides;
  for (std::size_t axis = 0; axis < imported->ndim(); ++axis) {
    shape.push_back(static_cast<std::int64_t>(imported->shape(axis)));
    strides.push_back(imported->stride(axis) * static_cast<std::int64_t>(size_of(dtype)));
  }
  const void* data = imported->data();
  const nb::capsule owner(imported.release(),
                          [](void* held) noexcept { delete static_cast<Imported*>(held); });
  return make_array(descr_of(dtype), shape, strides, data, owner);
}

nb::object to_dlpack(nb::handle array) {
  const MutableView view = view_of<void*>(as_array(array));
  const PerAxis<std::size_t> shape = view.shape;
  Dims strides = view.strides;
  for (std::int64_t& stride : strides) stride /= static_cast<std::int64_t>(size_of(view.dtype));
  return nb::ndarray<nb::array_api>(view.data, shape.size(), shape.data(), array, strides.data(),
                                    dlpack_dtype(view.dtype))
      .cast();
}

}  // namespace tenfold::python
