#include "dlpack.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <string>

#include "arrays.hpp"
#include "core/dtype_traits.hpp"
#include "gil.hpp"

namespace tenfold::python {
namespace {

/// What a capsule holds before DLPack 1.0.
struct UnversionedTensor {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(UnversionedTensor*);
};

/// What a capsule holds from DLPack 1.0 on. Under another major version, everything after the
/// deleter may be laid out differently.
struct VersionedTensor {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

/// The CPU reads its own memory, and the host memory that CUDA or ROCm has pinned.
constexpr std::array kHostDevices = {nb::device::cpu::value, nb::device::cuda_host::value,
                                     nb::device::rocm_host::value};

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (is_float(dtype)) code = dtype == DType::bfloat16 ? Code::Bfloat : Code::Float;
  if (dtype == DType::float8_e4m3fn) code = Code::Float8_E4M3FN;
  if (dtype == DType::float8_e5m2) code = Code::Float8_E5M2;
  if (dtype == DType::boolean) code = Code::Bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_from(nb::dlpack::dtype dtype) {
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    if (dlpack_dtype(static_cast<DType>(i)) == dtype) return static_cast<DType>(i);
  }
  const bool is_complex = dtype.code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);
  const std::string message = std::string("Tenfold does not support this array's dtype: ") +
                              advice_for_dtype(is_complex ? 'c' : 'V');
  throw nb::type_error(message.c_str());
}

/// Null if the capsule holds something else.
template <class Managed>
Managed* held_by(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::kName) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
}

/// Takes the tensor over from its capsule, and gives an object that frees it when it dies.
template <class Managed>
nb::object take_over(nb::handle capsule, Managed* managed) {
  nb::object owner = nb::steal(PyCapsule_New(managed, nullptr, [](PyObject* dying) {
    auto* held = static_cast<Managed*>(PyCapsule_GetPointer(dying, nullptr));
    // The deleter may run Python code, which must not meet an exception that is on its way.
    const nb::error_scope pending;
    if (held->deleter != nullptr) enter_python([held] { held->deleter(held); });
  }));
  if (!owner.is_valid()) throw nb::python_error();
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  return owner;
}

nb::object to_array(const nb::dlpack::dltensor& tensor, nb::handle owner) {
  if (std::ranges::count(kHostDevices, tensor.device.device_type) == 0)
    throw nb::type_error("this runs on the CPU, and the array is on another device");
  const DType dtype = dtype_from(tensor.dtype);
  Dims shape;
  for (std::int32_t axis = 0; axis < tensor.ndim; ++axis) shape.push_back(tensor.shape[axis]);
  Dims strides = dense_strides(shape, dtype);
  if (element_count(shape) == 0) return make_array(descr_of(dtype), shape, strides);
  if (tensor.data == nullptr) throw nb::type_error("the array has a shape, but no data");
  for (std::size_t axis = 0; tensor.strides != nullptr && axis < shape.size(); ++axis)
    strides[axis] = tensor.strides[axis] * static_cast<std::int64_t>(size_of(dtype));
  return make_array(descr_of(dtype), shape, strides,
                    static_cast<const std::byte*>(tensor.data) + tensor.byte_offset, owner);
}

nb::object open_capsule(nb::handle capsule) {
  if (auto* managed = held_by<UnversionedTensor>(capsule))
    return to_array(managed->tensor, take_over(capsule, managed));
  auto* managed = held_by<VersionedTensor>(capsule);
  if (managed == nullptr) throw nb::type_error("__dlpack__ gave no unused DLPack capsule");
  const nb::object owner = take_over(capsule, managed);
  if (managed->major_version != 1) {
    const std::string message = "Tenfold reads version 1 of DLPack, and this array has version " +
                                std::to_string(managed->major_version) + "." +
                                std::to_string(managed->minor_version);
    throw nb::type_error(message.c_str());
  }
  return to_array(managed->tensor, owner);
}

}  // namespace

nb::object from_dlpack(nb::handle capsule, bool writable) {
  nb::object array = open_capsule(capsule);
  if (writable) PyArray_ENABLEFLAGS(as_array(array), NPY_ARRAY_WRITEABLE);
  return array;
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
