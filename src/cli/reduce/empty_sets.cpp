#include "cli/reduce/empty_sets.hpp"

#include "cli/reduce/dense.hpp"

namespace tenfold::cli {
namespace {

/// The mask broadcasts to an input of this rank, which is not empty.
bool hides_a_set(const View& mask, std::size_t rank, std::uint32_t reduced) {
  std::vector<std::int64_t> own;
  const std::size_t lacking = rank - mask.shape.size();
  for (std::size_t axis = lacking; axis < rank; ++axis) {
    if ((reduced >> axis & 1U) != 0) own.push_back(static_cast<std::int64_t>(axis - lacking));
  }
  const Axes axes = own;
  const Dense has_element({DType::boolean, result_shape(mask.shape, axes)});
  reduce(Op::any, mask, axes, has_element.view());
  bool all_have = false;
  reduce(Op::all, has_element.view(), Axes::all(), {&all_have, DType::boolean});
  return !all_have;
}

}  // namespace

void check_extremes_have_elements(const ReduceArguments& arguments, const Operands& operands) {
  const npy::Layout& whole = operands.whole();
  if (arguments.initial || element_count(result_shape(whole.shape, operands.axes())) == 0) return;
  bool needs_an_element = false;
  for (const Op op : arguments.ops) {
    const OpRow& row = row_of(op);
    if (!row.is_extreme) continue;
    if (element_count(whole.shape) == 0) {
      fail(ErrorCode::empty_reduction, "{}: {} of no elements has no value; give --initial",
           arguments.inputs[0], row.name);
    }
    // One that skips NaN gives NaN for a hidden set.
    needs_an_element = needs_an_element || !skips_nan(row, whole.dtype);
  }
  const std::optional<ChosenTensor>& mask = operands.mask();
  if (needs_an_element && mask && hides_a_set(mask->view, whole.shape.size(), operands.reduced())) {
    fail(ErrorCode::empty_reduction,
         "the mask hides the whole of a set, which then has no minimum or maximum; give --initial");
  }
}

}  // namespace tenfold::cli
