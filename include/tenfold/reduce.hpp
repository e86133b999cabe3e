#pragma once

#include <memory>
#include <string>

#include "tenfold/axes.hpp"
#include "tenfold/export.h"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// Folds `input` along `axes` into `output`, which may overlap it.
///
/// The output's shape is `result_shape(input.shape, axes, keepdims)` for either `keepdims`. Its
/// dtype names the result's type: `result_dtype(op, input.dtype)`, or, for the arithmetic ops, any
/// float type, or any integer type when the input is not float. Over several axes, `argmin` and
/// `argmax` count through the reduced axes in row-major order. `nanargmin` and `nanargmax` throw
/// if a set has only NaN.
TENFOLD_API void reduce(Op op, const View& input, const Axes& axes, const MutableView& output,
                        const Options& options = {});

/// A reduction that is checked and planned once. It is immutable and cheap to copy, may be executed
/// from many threads at once, and allocates nothing in the steady state.
class TENFOLD_API Plan {
 public:
  /// Takes `reduce`'s arguments, but ignores the views' pointers.
  Plan(Op op, const View& input, const Axes& axes, const MutableView& output,
       const Options& options = {});

  /// The tensors have the dtypes, shapes and strides of the views that the plan was made for.
  void execute(const void* input, void* output, const void* mask = nullptr) const;

  /// The kernel and the division of work, as text for people to read.
  [[nodiscard]] std::string explain() const;

 private:
  struct Prepared;
  std::shared_ptr<const Prepared> prepared_;
};

}  // namespace tenfold
