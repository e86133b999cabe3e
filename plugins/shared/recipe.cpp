#include "recipe.hpp"

namespace tenfold::plugin {
namespace {

using Values = std::vector<ValueId>;

Values reads(const ReduceStep& work) { return {work.input, work.axes}; }
Values reads(const FusedStep& work) { return {work.input, work.other}; }
Values reads(const NormalizeStep& work) { return {work.input, work.scale, work.bias}; }
Values reads(const ElementwiseStep& work) { return {work.input, work.other}; }
Values reads(const ExpandStep& work) { return {work.input, work.extents}; }
Values reads(const TopKStep& work) { return {work.input, work.k}; }
Values reads(const CumSumStep& work) { return {work.input, work.axis}; }

}  // namespace

Values reads_of(const Step& step) {
  return std::visit([](const auto& work) { return reads(work); }, step.work);
}

Values results_of(const Step& step) {
  ValueId indices = kOmitted;
  if (const auto* fused = std::get_if<FusedStep>(&step.work)) indices = fused->indices;
  if (const auto* best = std::get_if<TopKStep>(&step.work)) indices = best->indices;
  return indices == kOmitted ? Values{step.result} : Values{step.result, indices};
}

}  // namespace tenfold::plugin
