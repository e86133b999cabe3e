#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "tenfold/axes.hpp"
#include "tenfold/export.h"
#include "tenfold/list.hpp"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// Reduces `input` along `axes` into `output`, which may overlap it.
///
/// The output's shape is `result_shape(input.shape, axes, keepdims)` for either `keepdims`. Its
/// dtype names the result's type: `result_dtype(op, input.dtype)`, or, for the arithmetic ops, any
/// float type, or any integer type when the input is not float. Over several axes, `argmin` and
/// `argmax` count through the reduced axes in row-major order. The arg ops throw if no element of
/// some set counts.
TENFOLD_API void reduce(Op op, const View& input, const Axes& axes, const MutableView& output,
                        const Options& options = {});

inline constexpr std::size_t max_outputs = 32;

/// What a call found, apart from its results.
struct Outcome {
  /// Bit i is set if some set of output i had too few elements for a mean, a variance or an
  /// extreme, or weights that add to 0. The result there is NaN, infinite or the op's identity.
  /// It stays 0 in a call with `Options::domain`, where such sets are ordinary.
  std::uint32_t too_few = 0;
};

/// Makes any call. `ops` is one op, or several reductions of one operand, which then share one
/// reading of memory. `outputs` take the ops' results in order; they have one shape, and the same
/// strides in elements.
TENFOLD_API Outcome evaluate(List<Op> ops, List<View> operands, const Axes& axes,
                             List<MutableView> outputs, const Options& options = {});

/// Where the tensors that a plan reads lie. Those that it was made without stay null.
struct Inputs {
  const void* first = nullptr;
  const void* second = nullptr;
  const void* mask = nullptr;
  const void* weight = nullptr;
  const void* bias = nullptr;
  /// Those of `Groups` or `Within`, or the offsets of `Segments`.
  const void* labels = nullptr;
  Carry* carry = nullptr;
  /// Those of `WindowsByKey` or `Decay`.
  const void* keys = nullptr;
};

/// A call that is checked and planned once. It is immutable and cheap to copy, may be run from many
/// threads at once, and, but for an order statistic or a domain, allocates nothing in the steady
/// state. It ignores the views' pointers, and is then run on tensors that have their dtypes, shapes
/// and strides.
class TENFOLD_API Plan {
 public:
  /// For an op with one operand and one result.
  Plan(Op op, const View& input, const Axes& axes, const MutableView& output,
       const Options& options = {});
  /// Takes `evaluate`'s arguments.
  Plan(List<Op> ops, List<View> operands, const Axes& axes, List<MutableView> outputs,
       const Options& options = {});

  /// An executor that is given here takes the place of the one in the plan's options.
  Outcome run(const Inputs& inputs, List<void*> outputs, Executor* executor = nullptr) const;
  /// Short for `run`, with one operand and one result.
  void execute(const void* input, void* output, const void* mask = nullptr) const;

  /// The kernel and the division of work, as text for people to read.
  [[nodiscard]] std::string explain() const;

 private:
  struct Prepared;
  std::shared_ptr<const Prepared> prepared_;
};

}  // namespace tenfold
