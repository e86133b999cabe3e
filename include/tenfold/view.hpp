#pragma once

#include <concepts>
#include <cstdint>

#include "tenfold/dims.hpp"
#include "tenfold/dtype.hpp"
#include "tenfold/export.h"

namespace tenfold {

/// The values are DLPack's.
enum class DeviceType { cpu = 1, cuda = 2 };

struct Device {
  DeviceType type = DeviceType::cpu;
  int index = 0;
};

/// A tensor in memory that the caller owns. Every byte between its lowest and its highest element
/// must be readable. `tenfold::view` makes one from a typed pointer or container.
template <class Pointer>
struct BasicView {
  /// The element at index (0, ..., 0). It need not be aligned.
  Pointer data = nullptr;
  DType dtype = DType::float32;
  Dims shape = {};
  /// In bytes, and of any sign. Left empty, the tensor is dense and row-major.
  Dims strides = {};
  Device device = {};
  /// The elements are stored in the byte order opposite to this machine's.
  bool byte_swapped = false;

  /// One reduction's output can be the next one's input.
  template <std::same_as<const void*> ReadOnly>
  operator BasicView<ReadOnly>() const {
    return {data, dtype, shape, strides, device, byte_swapped};
  }
};

using View = BasicView<const void*>;
using MutableView = BasicView<void*>;

/// The number of elements. Throws if an extent is negative or the product exceeds 2^63 - 1.
TENFOLD_API std::int64_t element_count(const Dims& shape);

/// The shape to which two others broadcast, by NumPy's rule. Throws if there is none.
TENFOLD_API Dims broadcast_shape(const Dims& a, const Dims& b);

/// The byte strides of a dense row-major tensor.
TENFOLD_API Dims dense_strides(const Dims& shape, DType dtype);

}  // namespace tenfold
