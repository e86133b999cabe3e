#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/element.hpp"
#include "core/float8.hpp"
#include "core/op_table.hpp"
#include "core/results.hpp"
#include "core/selection.hpp"
#include "core/series.hpp"
#include "core/tensor_checks.hpp"
#include "core/yield.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold {

/// How a tensor's elements are stored.
struct Storage {
  DType dtype;
  bool swapped;
  ByteSpan span;
};

/// A tensor that a call reads.
struct Operand : Storage {
  Operand(const View& view, const Dims& shape, const char* role, Device device);

  /// The dtype for which kernels are chosen.
  [[nodiscard]] DType element() const { return read_as(dtype); }

  /// One for each axis of the space, and 0 where the tensor is broadcast.
  Dims strides;
};

/// 0 for a tensor that the call lacks.
inline std::int64_t stride_along(const std::optional<Operand>& operand, std::size_t axis) {
  return operand ? operand->strides[axis] : 0;
}

/// The call's shape and its reduced axes. There is a set for each index of the kept axes, unless
/// `Call::series`, which is made from `Options::domain`, divides those further.
struct Space {
  Space(const Dims& shape, const Axes& axes);

  [[nodiscard]] bool reduces(std::size_t axis) const { return (reduced_axes >> axis & 1U) != 0; }

  Dims shape;
  /// Bit i is set if axis i is reduced.
  std::uint32_t reduced_axes;
  std::int64_t set_count = 1;
  std::int64_t set_size = 1;
};

/// The addresses of one run's tensors.
struct Addresses {
  Inputs inputs;
  std::span<void* const> outputs;
};

/// The groups that are each a series of their own. Their labels are the call's.
struct SeparateGroups {
  std::int64_t size;
  /// For an element in no group.
  std::optional<Scalar> fill;
};

/// A call whose arguments have been checked: what every back end starts from. It holds no pointer
/// to an element.
struct Call {
  /// Throws `Error` for arguments that make no sense.
  Call(List<Op> ops, List<View> operands, const Axes& axes, List<MutableView> outputs,
       const Options& options, Yield yield = Yield::results);

  /// Turns the caller's addresses into those of this call's tensors.
  void arrange(Inputs& inputs) const;
  /// Throws unless there is an address for each tensor that would be touched.
  void check(const Addresses& addresses) const;
  /// Whether writing an output could change an element that is yet to be read.
  [[nodiscard]] bool overwrites_inputs(const Addresses& addresses) const;

  /// A tensor that has an element for each of the input's, and the place of its address.
  struct Read {
    Operand* operand;
    const void* Inputs::* address;
  };
  /// The input comes first.
  [[nodiscard]] PerAxis<Read> reads();
  /// Gives the call another space, once the strides of those tensors and of the output suit it.
  void move_to(const Space& other_space);

  /// Whether some result depends on where each element lies, so that the axes keep their order.
  [[nodiscard]] bool order_matters() const;
  /// Whether a statistic over axes runs on its fold's loops, for want of a reader that does it all.
  [[nodiscard]] bool needs_fold(const Statistic& statistic) const;
  /// The dtype of the input, or that which it has in common with a partner.
  [[nodiscard]] DType element(const Statistic& statistic) const {
    const bool has_partner = other && statistic.second == SecondOperand::partner;
    return has_partner ? common_dtype(input.dtype, other->dtype) : input.element();
  }
  /// Whether the statistic passes over some elements of this input: NaN, or NaT.
  [[nodiscard]] bool skips_some(const Statistic& statistic) const {
    return statistic.elements == Elements::not_nan &&
           (is_float(element(statistic)) || ticks != Ticks::none);
  }
  /// Whether `initial` is one more element of the statistic's sets.
  [[nodiscard]] bool has_initial(const Statistic& statistic) const {
    return statistic.is_extreme ? initial.has_value()
                                : initial_term && takes_initial_term(statistic);
  }
  [[nodiscard]] bool starts_a_pair(std::size_t output) const { return (pairs >> output & 1U) != 0; }
  /// The same call with only the outputs whose bits are set.
  [[nodiscard]] Call with_outputs(std::uint32_t chosen) const;
  /// Whether the first statistic passes over NaN, whatever the dtype.
  [[nodiscard]] bool passes_over_nan() const {
    return statistics[0]->elements == Elements::not_nan;
  }

  /// Whether this output is float64 only to make room for NaN, and so must hold its integers
  /// exactly.
  [[nodiscard]] bool has_integers_as_floats(std::size_t output) const;

  /// A fill value as an element of this output. For a time, NaN stands for NaT.
  [[nodiscard]] Element filling(std::size_t output, const Scalar& value) const;

  /// What an epilogue computes in: float32 if that holds the input, the weight and the bias.
  [[nodiscard]] DType working_dtype() const;
  /// Turns the offset of an element of the first output into that of the same element of `output`.
  [[nodiscard]] std::int64_t offset_in_output(std::size_t output, std::int64_t bytes) const;

  /// For messages: the op's name, or "summarize".
  std::string_view name;
  Device device;
  Space space;
  std::optional<Series> series;
  /// The labels of groups, with a stride for each axis of the space; or the offsets of segments.
  /// For bins, these are the elements to sort. The input is then their weights, or they themselves.
  std::optional<Operand> labels;
  std::optional<SeparateGroups> within;
  /// Those of windows or of a decay. They have just one axis.
  std::optional<Operand> keys;
  /// Those of a histogram's bins.
  std::vector<Scalar> edges;

  /// A plan follows `input` through memory. So that it is not the broadcast one, two partners may
  /// have been exchanged.
  bool operands_exchanged;
  Operand input;
  std::optional<Operand> other;

  /// The filter: an element counts if the mask keeps it, and the statistic's `elements` allow it.
  std::optional<Operand> mask;

  /// Pairs have been taken apart, so for `Yield::results` there is one for each output. That of the
  /// marks for missing results tells the opposite: whether enough is present.
  PerAxis<const OpRow*> statistics;
  /// A bit for each output that is the first part of a pair.
  std::uint32_t pairs = 0;
  bool last;
  /// That of the extremes is in the input's dtype.
  std::optional<Element> initial;
  std::optional<Scalar> initial_term;
  double correction;
  bool wraps;
  bool marks_missing;
  bool unbiased;
  bool pearson;
  Ticks ticks;

  /// With an epilogue, the results have the space's whole shape.
  Epilogue epilogue = Epilogue::none;
  std::optional<Operand> weight;
  std::optional<Operand> bias;
  double epsilon = 0;

  /// For an order statistic. That may have a weight too, as may the co-moments.
  std::optional<Selection> selection;

  Yield yield;
  PerAxis<Storage> outputs;
  /// The first output's stride along each axis of the space; 0 where it has no such axis.
  Dims output_strides;

 private:
  void add_statistics(List<Op> ops, std::size_t operands, const Options& options);
  void add_series(List<Op> ops, const Axes& axes, const Options& options);
  void add_labels(const Options& options);
  void add_initial(const Scalar& value);
  void add_bins(const OpRow& row, const Options& options);
  void add_weights(List<Op> ops, const View& given, const Options& options);
  void add_epilogue(const Options& options);
  void add_selection(const OpRow& row, const Options& options);
  void check_dtypes(List<Op> ops, List<View> operands, List<MutableView> views,
                    const Options& options) const;
  void spread_strides(const OpRow& row, const MutableView& first, const Dims& strides,
                      const Axes& axes, const Options& options);
  void add_outputs(const OpRow& row, List<MutableView> views, const Axes& axes,
                   const Options& options);
};

/// Throws for an option that none of the ops reads.
void check_options(List<Op> ops, const Options& options);

/// The pointers of these views.
Inputs inputs_of(List<View> operands, const Options& options);

}  // namespace tenfold
