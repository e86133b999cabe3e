#include "passes/match/patterns.hpp"

#include <cmath>

namespace tenfold::passes {
namespace {

/// The operand of `x ^ exponent`.
ValueId match_power(const Matcher& m, ValueId id, double exponent) {
  const std::optional<Operands> power = m.operands(id, "Pow");
  if (!power || !m.is_float(power->left)) return kOmitted;
  return m.scalar(power->right, m.shape(power->left).size()) == exponent ? power->left : kOmitted;
}

/// The operand of 1 / x.
ValueId match_reciprocal(const Matcher& m, ValueId id) {
  const std::optional<Operands> division = m.operands(id, "Div");
  if (division && m.scalar(division->left, m.shape(division->right).size()) == 1)
    return division->right;
  return m.operand(id, "Reciprocal");
}

/// x - op(x), with the axes kept so that the two line up.
std::optional<Reducer> match_less_own(const Matcher& m, ValueId id, Op op) {
  const std::optional<Operands> difference = m.operands(id, "Sub");
  const std::optional<Reducer> reducer =
      difference ? m.reducer(difference->right, op) : std::nullopt;
  return reducer && difference && reducer->keepdims && reducer->input == difference->left
             ? reducer
             : std::nullopt;
}

/// Subtracting the maximum over the same axes does not change a softmax.
ValueId unshifted(const Matcher& m, ValueId id, AxisSet axes) {
  const std::optional<Reducer> maximum = match_less_own(m, id, Op::max);
  return maximum && maximum->axes == axes ? maximum->input : id;
}

std::optional<Reducer> match_plain_logsumexp(const Matcher& m, ValueId id) {
  if (!m.is_float(id)) return std::nullopt;
  if (const std::optional<Reducer> whole = m.reducer(id, Op::logsumexp)) return whole;
  std::optional<Reducer> sum = m.reducer(id, Op::log_sum);
  if (!sum) sum = m.reducer(m.operand(id, "Log"), Op::sum);
  const ValueId x = sum ? m.operand(sum->input, "Exp") : kOmitted;
  if (!sum || x == kOmitted) return std::nullopt;
  return Reducer{Op::logsumexp, x, sum->axes, sum->keepdims};
}

/// a / sqrt(b), in any spelling.
std::optional<Operands> match_over_root(const Matcher& m, ValueId id) {
  if (const std::optional<Operands> quotient = match_quotient(m, id)) {
    const ValueId radicand = match_root(m, quotient->right);
    if (radicand != kOmitted) return Operands{quotient->left, radicand};
  }
  for (const auto [a, b] : m.either_order(id, "Mul")) {
    if (const ValueId radicand = match_power(m, b, -0.5); radicand != kOmitted)
      return Operands{a, radicand};
  }
  return std::nullopt;
}

std::optional<Normalization> match_unscaled(const Matcher& m, ValueId id) {
  const std::optional<Operands> over_root = m.is_float(id) ? match_over_root(m, id) : std::nullopt;
  if (!over_root) return std::nullopt;
  ValueId variance = over_root->right;
  double epsilon = 0;
  for (const auto [a, b] : m.either_order(over_root->right, "Add")) {
    if (const std::optional<double> constant = m.scalar(b, m.shape(a).size())) {
      variance = a;
      epsilon = *constant;
    }
  }
  const std::optional<Reducer> mean_square = m.reducer(variance, Op::mean);
  if (!mean_square || !mean_square->keepdims || mean_square->axes.empty() || !(epsilon >= 0) ||
      std::isinf(epsilon))
    return std::nullopt;
  const AxisSet axes = mean_square->axes;
  const ValueId squared = match_square(m, mean_square->input);

  // Exporters may centre the input twice: once for the variance, and once for the result.
  const std::optional<Reducer> above = match_less_own(m, over_root->left, Op::mean);
  const std::optional<Reducer> below = match_less_own(m, squared, Op::mean);
  if (above && below && above->input == below->input && above->axes == axes &&
      below->axes == axes) {
    return Normalization{
        above->input,
        axes,
        true,
        epsilon,
        {variance, m.producer(squared)->inputs[1], m.producer(over_root->left)->inputs[1]}};
  }
  if (squared != over_root->left) return std::nullopt;
  return Normalization{squared, axes, false, epsilon, {variance}};
}

std::optional<Normalization> match_between_casts(const Matcher& m, ValueId id) {
  const ValueId inner = m.operand(id, "Cast");
  if (inner == kOmitted) return match_unscaled(m, id);
  std::optional<Normalization> found = match_unscaled(m, inner);
  if (!found) return found;
  const graph::ElementType& result = m.fact(id).element;
  const graph::ElementType& computed = m.fact(inner).element;
  const ValueId source = m.operand(found->input, "Cast");
  const bool widened =
      computed == DType::float32 && (result == DType::float16 || result == DType::bfloat16);
  if (source != kOmitted && m.fact(source).element == result && (widened || computed == result)) {
    found->input = source;
    return found;
  }
  return computed == result ? found : std::nullopt;
}

std::optional<Normalization> match_scaled(const Matcher& m, ValueId id) {
  for (const auto [a, b] : m.either_order(id, "Mul")) {
    std::optional<Normalization> found = match_between_casts(m, a);
    if (!found || a == b || !m.same_shape(id, found->input)) continue;
    found->scale = b;
    return found;
  }
  return match_between_casts(m, id);
}

}  // namespace

ValueId match_square(const Matcher& m, ValueId id) {
  const std::optional<Operands> product = m.operands(id, "Mul");
  return product && product->left == product->right && m.is_float(id) ? product->left
                                                                      : match_power(m, id, 2);
}

ValueId match_root(const Matcher& m, ValueId id) {
  const ValueId radicand = m.operand(id, "Sqrt");
  return radicand != kOmitted ? radicand : match_power(m, id, 0.5);
}

std::optional<Operands> match_quotient(const Matcher& m, ValueId id) {
  if (!m.is_float(id)) return std::nullopt;
  for (const auto [a, b] : m.either_order(id, "Mul")) {
    if (const ValueId divisor = match_reciprocal(m, b); divisor != kOmitted)
      return Operands{a, divisor};
  }
  return m.operands(id, "Div");
}

std::optional<Reducer> match_sum_square(const Matcher& m, ValueId id) {
  const std::optional<Reducer> sum = m.reducer(id, Op::sum);
  if (!sum) return m.reducer(id, Op::sum_square);
  const ValueId x = match_square(m, sum->input);
  return x == kOmitted ? std::nullopt
                       : std::optional(Reducer{Op::sum_square, x, sum->axes, sum->keepdims});
}

std::optional<Reducer> match_l2(const Matcher& m, ValueId id) {
  std::optional<Reducer> reducer = match_sum_square(m, match_root(m, id));
  if (reducer) reducer->op = Op::l2;
  return reducer;
}

Floor match_floor(const Matcher& m, ValueId id) {
  // OpenVINO spells the upper bound that a Clip lacks as the largest float.
  for (const auto [a, b] : m.either_order(id, "Min")) {
    const bool is_pair = a != kOmitted && m.producer(id)->inputs.size() == 2;
    if (!is_pair || m.fact(a).element != DType::float32 ||
        m.scalar(b, m.shape(a).size()) != std::numeric_limits<float>::max())
      continue;
    if (const Floor inner = match_floor(m, a); inner.bound != kOmitted) return inner;
  }
  const Node* clip = m.node(id, "Clip");
  if (clip != nullptr && clip->input(2) == kOmitted && m.scalar(clip->input(1), 0))
    return {clip->inputs[0], clip->inputs[1]};
  const Node* larger = m.node(id, "Max");
  if (larger == nullptr || larger->inputs.size() != 2) return {id};
  for (const auto [a, b] : m.either_order(id, "Max")) {
    if (a != kOmitted && m.scalar(b, m.shape(a).size())) return {a, b};
  }
  return {id};
}

std::optional<Reducer> match_logsumexp(const Matcher& m, ValueId id) {
  for (const auto [a, b] : m.either_order(id, "Add")) {
    std::optional<Reducer> shifted = match_plain_logsumexp(m, a);
    if (!shifted || !m.same_shape(a, b)) continue;
    const ValueId x = unshifted(m, shifted->input, shifted->axes);
    ValueId put_back = m.operand(b, "Squeeze");
    if (put_back == kOmitted) put_back = m.operand(b, "Reshape");
    const std::optional<Reducer> maximum = m.reducer(put_back == kOmitted ? b : put_back, Op::max);
    if (x == shifted->input || !maximum || maximum->input != x || maximum->axes != shifted->axes)
      continue;
    shifted->input = x;
    return shifted;
  }
  return match_plain_logsumexp(m, id);
}

std::optional<Softmax> match_softmax(const Matcher& m, ValueId id) {
  const auto over = [&](ValueId x, const Reducer& reducer,
                        bool logarithm) -> std::optional<Softmax> {
    if (x == kOmitted || !reducer.keepdims || reducer.axes.empty()) return std::nullopt;
    return Softmax{unshifted(m, x, reducer.axes), reducer.axes, logarithm};
  };
  if (const std::optional<Operands> quotient = match_quotient(m, id)) {
    const std::optional<Reducer> sum = m.reducer(quotient->right, Op::sum);
    const ValueId x = m.operand(quotient->left, "Exp");
    if (sum && m.operand(sum->input, "Exp") == x) return over(x, *sum, false);
  }
  if (const std::optional<Operands> difference = m.operands(id, "Sub")) {
    const std::optional<Reducer> total = match_logsumexp(m, difference->right);
    if (total && total->input == difference->left) return over(total->input, *total, true);
  }
  return std::nullopt;
}

std::optional<Normalization> match_normalization(const Matcher& m, ValueId id) {
  for (const auto [a, b] : m.either_order(id, "Add")) {
    std::optional<Normalization> found = match_scaled(m, a);
    if (!found || a == b || !m.same_shape(id, found->input)) continue;
    found->bias = b;
    return found;
  }
  return match_scaled(m, id);
}

std::optional<Normalization> match_l2_normalization(const Matcher& m, ValueId id) {
  const std::optional<Operands> quotient = match_quotient(m, id);
  if (!quotient || !m.same_shape(id, quotient->left)) return std::nullopt;
  const ValueId unexpanded = m.operand(quotient->right, "Expand");
  const Floor floor = match_floor(m, unexpanded != kOmitted ? unexpanded : quotient->right);
  std::optional<Reducer> norm = m.reducer(floor.input, Op::l2);
  if (!norm) norm = match_l2(m, floor.input);
  const double epsilon = m.scalar(floor.bound, max_rank).value_or(0);
  if (!norm || !norm->keepdims || norm->input != quotient->left || !(epsilon >= 0) ||
      std::isinf(epsilon))
    return std::nullopt;
  return Normalization{norm->input, norm->axes, false, epsilon, {}};
}

std::optional<MaskedMean> match_masked_mean(const Matcher& m, ValueId id) {
  const std::optional<Operands> quotient = m.is_float(id) ? m.operands(id, "Div") : std::nullopt;
  if (!quotient) return std::nullopt;
  const Floor floor = match_floor(m, quotient->right);
  const std::optional<Reducer> total = m.reducer(quotient->left, Op::sum);
  const std::optional<Reducer> count = m.reducer(floor.input, Op::sum);
  if (!total || !count || total->pool ||
      (floor.bound != kOmitted && m.fact(floor.bound).element != m.fact(id).element))
    return std::nullopt;
  for (const auto [x, mask] : m.either_order(total->input, "Mul")) {
    if (mask != count->input || x == mask) continue;
    const ValueId uncast = m.node(mask, "Cast") != nullptr ? m.operand(mask, "Cast") : mask;
    const Operands small = m.operands(uncast, "Expand").value_or(Operands{uncast, kOmitted});
    if (!m.fact(small.left).element.dtype) return std::nullopt;
    return MaskedMean{x, mask, small.left, small.right, *total, *count, *quotient, floor};
  }
  return std::nullopt;
}

}  // namespace tenfold::passes
