#include "core/op_table.hpp"
#include "graph/elements.hpp"
#include "graph/operator.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

/// A result is held in memory and added to the file, while the weights may have to stay.
constexpr std::int64_t kMostElements = std::int64_t{1} << 18U;

/// Formats leave integer overflow to their runtimes, and ONNX Runtime saturates.
bool has_wrapped(const Reducer& reducer, const graph::Tensor& data, const graph::Tensor& result) {
  if (is_float(data.dtype) || row_of(reducer.op).result != ResultRule::wide_integer) return false;
  const graph::Tensor real = graph::Tensor::allocate(DType::float64, result.shape);
  reduce(reducer.op, data.view(), reducer.axes.list(), real.view_to_fill());
  return graph::elements_of<double>(real) != graph::elements_of<double>(result);
}

}  // namespace

void fold_constants(Editor& editor) {
  editor.sweep([&](ValueId id) {
    const std::optional<Reducer> reducer = editor.reducer(id);
    if (!reducer) return;
    const graph::Fact& input = editor.fact(reducer->input);
    if (!input.data || graph::count_of(editor.fact(id)).value_or(kMostElements + 1) > kMostElements)
      return;
    // Formats leave empty sets, and logarithms of integers, to their runtimes.
    const bool logarithm = row_of(reducer->op).finisher == Finisher::logarithm;
    if (graph::count_of(input) == 0 || (logarithm && !editor.is_float(id))) return;
    if (input.element == DType::boolean && lets_caller_choose_dtype(row_of(reducer->op))) return;

    const graph::Tensor data = input.data();
    const graph::Tensor axes = graph::Tensor::integers(reducer->axes.list());
    const Node node = {
        .type = "Reduce",
        .reduction = {.op = reducer->op, .keepdims = reducer->keepdims, .last = reducer->last}};
    const graph::Tensor result = graph::run_node(node, std::array{&data, &axes}, {})[0];
    if (has_wrapped(*reducer, data, result)) return;
    Rewrite rewrite(editor);
    rewrite.commit(rewrite.constant(result));
  });
}

}  // namespace tenfold::passes
