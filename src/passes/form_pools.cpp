#include <algorithm>
#include <array>
#include <unordered_set>

#include "passes/match/patterns.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

/// With fewer axes, the last one is a transformer's features, not an image.
constexpr std::size_t kLeastRank = 4;
constexpr std::size_t kFirstSpatialAxis = 2;

/// Whether a value is in the runtime's blocked layout: it comes from a Conv, through ops that keep
/// it.
bool follows_convolution(const Matcher& m, ValueId id, int depth = 4) {
  constexpr auto kEpilogueMaskLayout = std::to_array<std::string_view>(
      {"Relu", "Clip", "LeakyRelu", "Sigmoid", "HardSigmoid", "Tanh", "Add", "Mul",
       "BatchNormalization", "MaxPool", "AveragePool"});
  const Node* node = m.producer(id);
  if (node == nullptr || node->type == "Conv") return node != nullptr;
  return depth > 0 && std::ranges::count(kEpilogueMaskLayout, node->type) > 0 &&
         (follows_convolution(m, node->input(0), depth - 1) ||
          follows_convolution(m, node->input(1), depth - 1));
}

void form(Editor& editor, Op op, Reach reach) {
  // A runtime that fuses a normalisation looks for plain means in it.
  std::unordered_set<ValueId> in_normalizations;
  editor.sweep([&](ValueId id) {
    if (const auto found = match_normalization(editor, id))
      in_normalizations.insert(found->means.begin(), found->means.end());
  });
  editor.sweep([&](ValueId id) {
    std::optional<Reducer> reducer = editor.reducer(id, op);
    if (!reducer || reducer->pool || editor.fact(id).element != DType::float32 ||
        in_normalizations.contains(id))
      return;
    const graph::Shape& shape = editor.shape(reducer->input);
    if (shape.size() < kLeastRank ||
        reducer->axes != AxisSet::from(kFirstSpatialAxis, shape.size()))
      return;
    // Pools refuse an empty image.
    if (std::ranges::any_of(shape, [](graph::Dim dim) { return dim.is(0); })) return;
    // Anywhere else, the runtime's pool is slower than its mean.
    if (reach == Reach::paying && !follows_convolution(editor, reducer->input)) return;
    reducer->pool = true;
    Rewrite rewrite(editor);
    rewrite.commit(rewrite.reduce(*reducer, reducer->dropped()));
  });
}

}  // namespace

void form_average_pool(Editor& editor, Reach reach) { form(editor, Op::mean, reach); }
void form_max_pool(Editor& editor) { form(editor, Op::max, Reach::any); }

}  // namespace tenfold::passes
