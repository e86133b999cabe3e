#include "core/text.hpp"
#include "plan/schedule.hpp"

namespace tenfold::plan {
namespace {

std::string kernel_name(const Schedule& schedule) {
  switch (schedule.kernel) {
    case Kernel::identity:
      return "identity";
    case Kernel::rows:
      return "rows";
    case Kernel::short_rows:
      return "short rows";
    case Kernel::columns:
      return schedule.joins ? "columns (matrices side by side)" : "columns";
    case Kernel::narrow_columns:
      return formatted("narrow columns ({} rows side by side)", schedule.abreast);
    case Kernel::merged_columns:
      return "merged columns";
    case Kernel::gathered:
      break;
  }
  return "gathered";
}

/// Outermost first, as in a shape.
std::string describe(const AxisNest& loops) {
  std::string text;
  for (std::size_t i = loops.size(); i-- > 0;) {
    if (loops[i].extent == 1) continue;
    text += formatted("{}{} (stride {})", text.empty() ? "" : " x ", loops[i].extent,
                      loops[i].strides[kInput]);
  }
  return text.empty() ? "none" : text;
}

}  // namespace

std::string explain(const Call& call, const Schedule& schedule, const Split& split) {
  Dims axes;
  for (std::size_t axis = 0; axis < call.space.shape.size(); ++axis) {
    if (call.space.reduces(axis)) axes.push_back(static_cast<std::int64_t>(axis));
  }
  const char* splits = split.groups > 1  ? ", splitting the reduced axes"
                       : split.tasks > 1 ? ", splitting the kept axes"
                                         : "";
  return formatted(
      "{} of {}{} over axes {} -> {}\n"
      "  kept:    {}\n"
      "  reduced: {}\n"
      "  kernel:  {}{}{}\n"
      "  tiles:   {}, of up to {} outputs\n"
      "  chunks:  {}, of up to {} elements for each output\n"
      "  tasks:   {}{}\n",
      call.name, name_of(call.input.dtype), to_string(call.space.shape), to_string(axes),
      name_of(call.outputs[0].dtype), describe(schedule.kept), describe(schedule.reduced),
      kernel_name(schedule), schedule.fused ? ", finished in registers" : "",
      schedule.packs ? ", through a buffer" : "", schedule.tiles, schedule.tile_size,
      schedule.chunks, call.space.set_size == 0 ? 0 : schedule.chunk_size, split.tasks, splits);
}

}  // namespace tenfold::plan
