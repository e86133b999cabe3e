// Forms a reduction from a sum and the element-wise steps around it. Floats only: runtimes differ
// in where an integer overflows.

#include <cmath>

#include "graph/elements.hpp"
#include "passes/match/patterns.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

using Pattern = std::optional<Reducer> (*)(const Matcher&, ValueId);

void form(Editor& editor, Pattern pattern) {
  editor.sweep([&](ValueId id) {
    const std::optional<Reducer> reducer = editor.is_float(id) ? pattern(editor, id) : std::nullopt;
    if (!reducer || reducer->axes.empty()) return;

    const std::optional<Reducer> already = editor.reducer(id, reducer->op);
    if ((already && already->input == reducer->input) || !editor.sealed(id, {reducer->input}))
      return;
    Rewrite rewrite(editor);
    rewrite.commit(rewrite.reduce(*reducer));
  });
}

std::optional<Reducer> recast(const std::optional<Reducer>& reducer, Op op, ValueId input) {
  if (!reducer || input == kOmitted) return std::nullopt;
  return Reducer{op, input, reducer->axes, reducer->keepdims};
}

ValueId input_of(const std::optional<Reducer>& reducer) {
  return reducer ? reducer->input : kOmitted;
}

std::optional<Reducer> match_l1(const Matcher& m, ValueId id) {
  const std::optional<Reducer> sum = m.reducer(id, Op::sum);
  return recast(sum, Op::l1, m.operand(input_of(sum), "Abs"));
}

std::optional<Reducer> match_log_sum(const Matcher& m, ValueId id) {
  const std::optional<Reducer> sum = m.reducer(m.operand(id, "Log"), Op::sum);
  return recast(sum, Op::log_sum, input_of(sum));
}

/// Whether `constant` is `value` as nearly as its dtype can hold that, and near it in fact.
bool holds(const Matcher& m, ValueId constant, double value, std::size_t rank) {
  const DType dtype = m.fact(constant).element.dtype.value_or(DType::float64);
  const double rounded = graph::elements_of<double>(graph::Tensor::scalar(value, dtype))[0];
  return m.scalar(constant, rank) == rounded && std::abs(rounded - value) <= value * 0x1p-9;
}

std::optional<Reducer> match_mean(const Matcher& m, ValueId id) {
  const std::optional<Operands> division = m.operands(id, "Div");
  for (const auto [total, constant] :
       division ? std::vector{*division} : m.either_order(id, "Mul")) {
    const std::optional<Reducer> sum = m.reducer(total, Op::sum);
    const auto extents =
        sum ? graph::numbers_of(sum->axes.pick(m.shape(sum->input))) : std::nullopt;
    if (!extents) continue;
    const auto count = static_cast<double>(element_count(*extents));
    if (count > 0 && holds(m, constant, division ? count : 1 / count, m.shape(total).size())) {
      return recast(sum, Op::mean, input_of(sum));
    }
  }
  return std::nullopt;
}

}  // namespace

void form_l1(Editor& editor) { form(editor, &match_l1); }
void form_l2(Editor& editor) { form(editor, &match_l2); }
void form_sum_square(Editor& editor) { form(editor, &match_sum_square); }
void form_log_sum(Editor& editor) { form(editor, &match_log_sum); }
void form_logsumexp(Editor& editor) { form(editor, &match_logsumexp); }
void form_mean(Editor& editor) { form(editor, &match_mean); }

}  // namespace tenfold::passes
