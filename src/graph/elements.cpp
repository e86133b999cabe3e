#include "graph/elements.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/threads/tasks.hpp"

namespace tenfold::graph {
namespace {

/// Some tens of microseconds of the cheapest work, which repays waking a thread.
constexpr std::int64_t kElementsPerPart = std::int64_t{1} << 17U;

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Bool>) {
    return value != Bool{0} ? 1 : 0;
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(to_float(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value != 0);
  } else if constexpr (kIsHalf<To> && !std::is_same_v<From, float>) {
    return convert<To>(round_to_odd(static_cast<double>(value)));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(value);
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(value);
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::lowest())) return Limits::lowest();
    return std::isnan(value) ? To{0} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

template <class To, class From>
void convert_run(const std::byte* from, std::int64_t stride, std::int64_t count, To* to) {
  if (stride == 0) {
    std::fill_n(to, count, convert<To>(read_element<From>(from)));
  } else {
    for (std::int64_t i = 0; i < count; ++i)
      to[i] = convert<To>(read_element<From>(from + i * stride));
  }
}

template <std::size_t kSize>
void copy_run(const std::byte* from, std::int64_t stride, std::int64_t count, std::byte* to) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, from + i * stride, kSize);
}

}  // namespace

ElementReader::ElementReader(const Tensor& tensor) : runs_(tensor.merged()) {
  if (runs_.rank() == 0) runs_ = runs_.broadcast_to({1});
}

template <class Visitor>
void ElementReader::for_each_run(std::int64_t first, std::int64_t count,
                                 const Visitor& visit) const {
  if (count == 0) return;
  const std::size_t inner = runs_.rank() - 1;
  Dims index = runs_.shape;
  std::int64_t offset = 0;
  for (std::size_t axis = runs_.rank(); axis-- > 0; first /= runs_.shape[axis]) {
    index[axis] = first % runs_.shape[axis];
    offset += index[axis] * runs_.strides[axis];
  }
  for (std::int64_t done = 0;;) {
    const std::int64_t length = std::min(count - done, runs_.shape[inner] - index[inner]);
    visit(runs_.data + offset, runs_.strides[inner], length, done);
    done += length;
    if (done == count) return;
    std::size_t axis = inner;
    do {
      offset -= index[axis] * runs_.strides[axis];
      index[axis--] = 0;
    } while (index[axis] + 1 == runs_.shape[axis]);
    ++index[axis];
    offset += runs_.strides[axis];
  }
}

void ElementReader::copy(std::int64_t first, std::int64_t count, std::byte* to) const {
  const auto size = static_cast<std::int64_t>(size_of(runs_.dtype));
  const auto strided = visit_dtype(runs_.dtype, []<class T>() { return &copy_run<sizeof(T)>; });
  for_each_run(
      first, count,
      [&](const std::byte* from, std::int64_t stride, std::int64_t length, std::int64_t at) {
        if (stride == size) {
          std::memcpy(to + at * size, from, static_cast<std::size_t>(length * size));
        } else {
          strided(from, stride, length, to + at * size);
        }
      });
}

template <class Lane>
const Lane* ElementReader::read(std::int64_t first, std::int64_t count, Lane* room) const {
  const auto run = visit_dtype(runs_.dtype, []<class T>() { return &convert_run<Lane, T>; });
  const bool holds_lanes =
      visit_dtype(runs_.dtype, []<class T>() { return std::is_same_v<T, Lane>; });
  const Lane* result = room;
  for_each_run(
      first, count,
      [&](const std::byte* from, std::int64_t stride, std::int64_t length, std::int64_t at) {
        if (holds_lanes && length == count && stride == sizeof(Lane) &&
            reinterpret_cast<std::uintptr_t>(from) % alignof(Lane) == 0) {
          result = reinterpret_cast<const Lane*>(from);
        } else {
          run(from, stride, length, room + at);
        }
      });
  return result;
}

template <class Lane>
void store_elements(const Lane* lanes, std::size_t count, DType dtype, std::byte* to) {
  visit_dtype(dtype, [&]<class T>() {
    for (std::size_t i = 0; i < count; ++i) write_element(convert<T>(lanes[i]), to + i * sizeof(T));
  });
}

template <class Lane>
std::vector<Lane> elements_of(const Tensor& tensor) {
  const std::int64_t count = tensor.count();
  std::vector<Lane> room(static_cast<std::size_t>(count));
  const Lane* lanes = ElementReader(tensor).read(0, count, room.data());
  if (lanes != room.data()) std::copy_n(lanes, count, room.data());
  return room;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define TENFOLD_INSTANTIATE(Lane)                                                    \
  template const Lane* ElementReader::read(std::int64_t, std::int64_t, Lane*) const; \
  template void store_elements(const Lane*, std::size_t, DType, std::byte*);         \
  template std::vector<Lane> elements_of(const Tensor&)
// NOLINTEND(bugprone-macro-parentheses)
TENFOLD_INSTANTIATE(float);
TENFOLD_INSTANTIATE(double);
TENFOLD_INSTANTIATE(std::int64_t);
TENFOLD_INSTANTIATE(std::uint64_t);

void for_each_part(std::int64_t total, Executor& executor,
                   const std::function<void(std::int64_t, std::int64_t)>& work) {
  cpu::run_tasks(executor, (total - 1) / kElementsPerPart + 1, [&](std::int64_t part) {
    const std::int64_t first = part * kElementsPerPart;
    work(first, std::min(kElementsPerPart, total - first));
  });
}

Tensor dense_copy(const Tensor& tensor, Executor& executor) {
  Tensor result = Tensor::allocate(tensor.dtype, tensor.shape);
  const ElementReader reader(tensor);
  const auto size = static_cast<std::int64_t>(size_of(tensor.dtype));
  for_each_part(tensor.count(), executor, [&](std::int64_t first, std::int64_t count) {
    reader.copy(first, count, result.to_fill() + first * size);
  });
  return result;
}

Tensor reshaped(const Tensor& tensor, const Dims& shape, Executor& executor) {
  if (std::optional<Tensor> view = tensor.viewed_as(shape)) return *view;
  Tensor copy = dense_copy(tensor, executor);
  copy.shape = shape;
  copy.strides = dense_strides(shape, copy.dtype);
  return copy;
}

Tensor tensor_of(const View& view, Executor& executor) {
  Tensor tensor = Tensor::borrow(view.data, view.dtype, view.shape);
  if (!view.strides.empty()) tensor.strides = view.strides;
  if (!view.byte_swapped) return tensor;
  tensor = dense_copy(tensor, executor);
  const std::size_t size = size_of(tensor.dtype);
  for (std::size_t at = 0; at < tensor.buffer_bytes; at += size) {
    std::reverse(tensor.to_fill() + at, tensor.to_fill() + at + size);
  }
  return tensor;
}

}  // namespace tenfold::graph
