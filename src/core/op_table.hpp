#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tenfold/op.hpp"

namespace tenfold {

/// What is done to each element before it is accumulated.
enum class Map {
  identity,
  absolute,
  square,
  /// 1 for every element, and 1 for every element but 0.
  one,
  nonzero,
  /// These two take an element x and one of a second operand, y: x y and (x - y)^2.
  product,
  squared_difference,
};

/// How mapped elements combine. `algebra/` has the states of each.
enum class AccumulatorKind {
  sum,
  product,
  minimum,
  maximum,
  exp_sum,
  all,
  any,
  arg_minimum,
  arg_maximum,
  /// The count, the mean, and the sum of squared deviations from it.
  moments,
  /// The same, with the sums of their cubes and fourth powers.
  higher_moments,
  /// The same as `moments` for each of one or two operands, perhaps with weights, and the sum of
  /// the products of their deviations.
  co_moments,
  /// The element with the lowest place, and that with the highest.
  first,
  last,
  /// An order statistic has no small state to combine, and is found by selection.
  selection,
};

/// Which of a set's elements an order statistic is made from.
/// `middle_twice` is the middle of the distances from the middle.
enum class Ranks { none, middle, middle_twice, quantiles, percentiles, first_k };

/// What is done to the accumulated value.
enum class Finisher {
  identity,
  divide_by_count,
  square_root,
  logarithm,
  variance,
  deviation,
  divide_by_weight,
  /// The sum of the weights, and whether that is not 0.
  weight,
  has_weight,
  skewness,
  kurtosis,
  covariance,
  correlation,
  slope,
  intercept,
};

/// The type of the result. The first two give a float input's own type, and let the caller choose.
enum class ResultRule { wide_integer, real, input, boolean, index, count };

/// Which elements count, among those that a mask keeps.
enum class Elements { all, not_nan };

/// What an op does with a second operand.
enum class SecondOperand {
  none,
  /// The two broadcast against each other, so either may be the one that a plan follows.
  partner,
  weights,
  /// The value that deviations are measured from.
  centre,
};

/// How many elements must count for a set to have a proper value.
enum class Needs { nothing, an_element, more_than_the_correction };

/// What an op gives for dates and durations.
enum class OfTimes {
  nothing,
  number,
  /// A date for dates, and a duration for durations.
  time,
  duration,
  /// A duration for durations. It refuses dates.
  total,
};

/// The members of `Options` that only some ops read. `q` and `k` stand for those that go with them
/// too, and `affine` for a norm's weight, bias and eps.
enum class Option {
  initial,
  last,
  correction,
  mean,
  returned,
  q,
  k,
  affine,
  unbiased,
  pearson,
  weight,
  scale,
  edges,
  bins
};

/// Which sets a series is divided into. Without a domain it is one whole set.
/// No caller asks for `bins`: they are the groups into which a histogram sorts its elements.
enum class SetKind { whole, groups, segments, windows, prefixes, boxes, blocks, decays, bins };

/// Some enumerators of one enumeration.
template <class Enum>
class SetOf {
 public:
  constexpr SetOf(std::initializer_list<Enum> members = {}) {
    for (const Enum member : members) add(member);
  }
  [[nodiscard]] constexpr bool has(Enum member) const {
    return (bits_ >> static_cast<unsigned>(member) & 1U) != 0;
  }
  constexpr void add(Enum member) { bits_ |= 1U << static_cast<unsigned>(member); }

 private:
  std::uint32_t bits_ = 0;
};

/// What is computed from a set of elements, and all that is true of it. No other code works any of
/// this out from an op's name or its dtype.
struct Statistic {
  Map map = Map::identity;
  AccumulatorKind accumulator = AccumulatorKind::sum;
  Finisher finisher = Finisher::identity;
  ResultRule result = ResultRule::real;
  Elements elements = Elements::all;
  Ranks ranks = Ranks::none;
  SecondOperand second = SecondOperand::none;
  Needs needs = Needs::nothing;
  OfTimes of_times = OfTimes::nothing;
  SetOf<Option> options = {};
  SetOf<SetKind> domains = {SetKind::whole,    SetKind::groups, SetKind::segments, SetKind::windows,
                            SetKind::prefixes, SetKind::boxes,  SetKind::blocks};
  /// What Python and the command take for `correction` when none is given.
  int usual_correction = 0;
  /// It is the least or the greatest element.
  bool is_extreme = false;
  /// The result depends on where each element lies in its series.
  bool order_matters = false;
  /// It has loops of its own over axes. Any other statistic runs there on its fold's.
  bool has_reader = false;
  /// A stream holds the states of that reader. Otherwise it holds those of the fold.
  bool streams_by_reader = false;
};

/// What is done to each element once its set's statistic is known.
enum class Epilogue { none, softmax, log_softmax, layer_norm, rms_norm, l2_normalize };

/// Stands for a row's own op until the table is made.
inline constexpr Op kItself = static_cast<Op>(-1);

/// A named op: a statistic, a pair of other ops, or a statistic with an epilogue. A pair has the
/// statistic of its second part, whose state must give the first part too.
struct OpRow : Statistic {
  std::string_view name = {};
  Epilogue epilogue = Epilogue::none;
  /// The ops whose results it gives: itself, or the two parts of a pair.
  std::array<Op, 2> parts = {};
  std::size_t results = 1;
  Op op = {};
  /// The same op, but one to which NaN is an element like any other.
  Op plain = kItself;
};

inline std::size_t operands_of(const Statistic& statistic) {
  return statistic.second == SecondOperand::none ? 1 : 2;
}

inline bool gives_index(const Statistic& statistic) {
  return statistic.result == ResultRule::index;
}

inline bool is_weighted(const Statistic& statistic) {
  return statistic.second == SecondOperand::weights;
}

/// Whether `initial` is a term or a factor of it. In an extreme it is a rival instead.
inline bool takes_initial_term(const Statistic& statistic) {
  return statistic.options.has(Option::initial) && !statistic.is_extreme;
}

inline bool selects(const Statistic& statistic) { return statistic.ranks != Ranks::none; }

/// Whether it gives a last axis of bins.
inline bool has_bins(const Statistic& statistic) {
  return statistic.options.has(Option::edges) || statistic.options.has(Option::bins);
}

/// Whether its states merge, so that it can be accumulated.
inline bool has_fold(const OpRow& row) { return row.epilogue == Epilogue::none && !selects(row); }

/// Whether it can share a reading with others.
inline bool reduces_one_operand(const OpRow& row) {
  return operands_of(row) == 1 && has_fold(row) && !has_bins(row);
}

inline bool reduces_to_one_result(const OpRow& row) {
  return reduces_one_operand(row) && row.results == 1;
}

inline bool lets_caller_choose_dtype(const Statistic& statistic) {
  return statistic.result == ResultRule::wide_integer || statistic.result == ResultRule::real;
}

/// Whether a float result is the exact value, rounded once, unless it is of a window or a prefix.
inline bool rounds_once(const Statistic& statistic) {
  return statistic.accumulator == AccumulatorKind::sum &&
         (statistic.map == Map::identity || statistic.map == Map::absolute) &&
         statistic.finisher != Finisher::logarithm;
}

/// Whether the least element wins a comparison. `all` is the minimum of truths.
inline bool seeks_least(const Statistic& statistic) {
  return statistic.accumulator == AccumulatorKind::minimum ||
         statistic.accumulator == AccumulatorKind::arg_minimum ||
         statistic.accumulator == AccumulatorKind::all;
}

/// Whether some element of this dtype could be one that the statistic passes over.
bool skips_nan(const Statistic& statistic, DType input);

/// The type of the second of two results, given the first's.
inline DType second_dtype(const OpRow& row, DType first) {
  return gives_index(row) ? DType::int64 : first;
}

/// NumPy's type for arithmetic on both.
DType common_dtype(DType a, DType b);

std::span<const OpRow> op_table();

/// The names of the ops for which `reduces_one_operand` holds.
std::vector<std::string_view> ops_of_one_array();
/// The names of the ops that work in a domain.
std::vector<std::string_view> ops_over(SetKind kind);
/// For an order statistic where only a fold will do.
[[noreturn]] void refuse_to_fold(const OpRow& row);
/// Throws for a name that is not among `ops_of_one_array`.
Op parse_op_of_one_array(std::string_view name);

/// Whether one of a call's ops reads an option. In a list, `initial` goes only to the extremes, so
/// that it spoils no sum beside them, and `mean` and `weight` to none.
bool is_read_by(std::span<const Op> ops, Option option);

/// Whether the dtype that is asked of several ops is meant for this one. If none of them takes a
/// dtype, it is meant for each, so that they refuse it and it is not passed over in silence.
bool takes_dtype_in(std::span<const Op> ops, const OpRow& row);

/// Throws if `op` is not one of the enumerators.
const OpRow& row_of(Op op);

/// The statistics that options add to an op, or put in its place. They are no ops themselves.
const OpRow& about_given_mean(const OpRow& variance);
const OpRow& with_weights(const OpRow& row);
const OpRow& total_weight_of(const OpRow& weighted_mean);
/// Whether enough of a set counts for `row`: some weight if it `has_weights`, or else an element.
const OpRow& presence_for(const OpRow& row, bool has_weights);

inline bool tells_presence(const Statistic& statistic) {
  return statistic.finisher == Finisher::has_weight ||
         (statistic.map == Map::one && statistic.accumulator == AccumulatorKind::any);
}

/// Throws unless the op can give `result` for `input`. Of a pair, that is the first result.
void check_result_dtype(const OpRow& row, DType input, DType result);

}  // namespace tenfold
