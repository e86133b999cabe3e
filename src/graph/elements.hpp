#pragma once

// Moves a tensor's elements, in row-major order, to and from dense arrays of a *lane* type: float,
// double, int64_t or uint64_t. Integers wrap, floats round to nearest, and a float that becomes an
// integer is truncated and saturated, with 0 for NaN.

#include <functional>
#include <vector>

#include "core/dtype_traits.hpp"
#include "graph/tensor.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::graph {

class ElementReader {
 public:
  explicit ElementReader(const Tensor& tensor);

  /// Elements `first` to `first + count`, unconverted.
  void copy(std::int64_t first, std::int64_t count, std::byte* to) const;

  /// The same as lanes: in `room`, or in place if they already lie there as such.
  template <class Lane>
  const Lane* read(std::int64_t first, std::int64_t count, Lane* room) const;

 private:
  template <class Visitor>
  void for_each_run(std::int64_t first, std::int64_t count, const Visitor& visit) const;

  /// Of rank 1 or more.
  Tensor runs_;
};

template <class Lane>
void store_elements(const Lane* lanes, std::size_t count, DType dtype, std::byte* to);

template <class Lane>
std::vector<Lane> elements_of(const Tensor& tensor);

/// Calls `work(first, count)` on parts that cover `total` elements.
void for_each_part(std::int64_t total, Executor& executor,
                   const std::function<void(std::int64_t, std::int64_t)>& work);

Tensor dense_copy(const Tensor& tensor, Executor& executor);

/// A view where strides allow, and otherwise a copy.
Tensor reshaped(const Tensor& tensor, const Dims& shape, Executor& executor);

/// Borrows the view's elements, unless their bytes must be swapped.
Tensor tensor_of(const View& view, Executor& executor);

}  // namespace tenfold::graph
