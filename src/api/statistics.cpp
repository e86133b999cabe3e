#include "tenfold/statistics.hpp"

#include "api/calls.hpp"
#include "core/fail.hpp"
#include "cpu/execute.hpp"
#include "cpu/normalizer.hpp"

namespace tenfold {
namespace {

View broadcast_to(const View& view, const Dims& shape) {
  return {view.data,   view.dtype,       shape, broadcast_strides(view, shape, "operand"),
          view.device, view.byte_swapped};
}

/// The plan follows its first operand through memory, so that should be one which is not broadcast;
/// or, if both are, the one that varies along the result's last axis.
bool leads_better(const View& a, const View& b, std::uint32_t reduced) {
  for (const bool kept : {false, true}) {
    for (std::size_t axis = a.shape.size(); axis-- > 0;) {
      if (a.shape[axis] == 1 || ((reduced >> axis & 1U) == 0) != kept) continue;
      if ((a.strides[axis] == 0) != (b.strides[axis] == 0)) return b.strides[axis] == 0;
    }
  }
  return false;
}

}  // namespace

bool api::reduce_two(Op op, const View& a, const View& b, const Axes& axes,
                     const MutableView& output, const Options& options,
                     const cpu::KernelTable& table) {
  if (row_of(op).form != Form::two_operands)
    fail(ErrorCode::invalid_argument, "{} has no second operand", name_of(op));
  const Dims shape = broadcast_shape(a.shape, b.shape);
  View first = broadcast_to(a, shape);
  View second = broadcast_to(b, shape);
  if (op != Op::average && leads_better(second, first, axes.mask(shape.size())))
    std::swap(first, second);
  const cpu::Program program(op, first, axes, output, options, table, {.operand = &second});
  return cpu::execute(program, {first.data, {output.data}, second.data}, options.executor);
}

void api::normalize(Op op, const View& input, const Axes& axes, const MutableView& output,
                    const NormalizeOptions& options, const cpu::KernelTable& table) {
  if (row_of(op).form != Form::normalizes)
    fail(ErrorCode::invalid_argument, "{} is no normalisation", name_of(op));
  const auto data_of = [](const std::optional<View>& view) { return view ? view->data : nullptr; };
  cpu::Normalizer(op, input, axes, output, options, table)
      .execute({input.data, output.data, data_of(options.weight), data_of(options.bias)},
               options.executor);
}

void mean_var(const View& input, const Axes& axes, const MutableView& mean,
              const MutableView& variance, const Options& options) {
  api::reduce_one(Op::mean_var, input, axes, mean, &variance, options);
}

void min_max(const View& input, const Axes& axes, const MutableView& minimum,
             const MutableView& maximum, const Options& options) {
  api::reduce_one(Op::min_max, input, axes, minimum, &maximum, options);
}

void min_argmin(const View& input, const Axes& axes, const MutableView& minimum,
                const MutableView& index, const Options& options) {
  api::reduce_one(Op::min_argmin, input, axes, minimum, &index, options);
}

void max_argmax(const View& input, const Axes& axes, const MutableView& maximum,
                const MutableView& index, const Options& options) {
  api::reduce_one(Op::max_argmax, input, axes, maximum, &index, options);
}

void vecdot(const View& a, const View& b, const Axes& axes, const MutableView& output,
            const Options& options) {
  api::reduce_two(Op::vecdot, a, b, axes, output, options);
}

void squared_distance(const View& a, const View& b, const Axes& axes, const MutableView& output,
                      const Options& options) {
  api::reduce_two(Op::squared_distance, a, b, axes, output, options);
}

void average(const View& input, const View& weights, const Axes& axes, const MutableView& output,
             const Options& options) {
  api::reduce_two(Op::average, input, weights, axes, output, options);
}

void softmax(const View& input, const Axes& axes, const MutableView& output,
             const NormalizeOptions& options) {
  api::normalize(Op::softmax, input, axes, output, options);
}

void log_softmax(const View& input, const Axes& axes, const MutableView& output,
                 const NormalizeOptions& options) {
  api::normalize(Op::log_softmax, input, axes, output, options);
}

void layer_norm(const View& input, const Axes& axes, const MutableView& output,
                const NormalizeOptions& options) {
  api::normalize(Op::layer_norm, input, axes, output, options);
}

void rms_norm(const View& input, const Axes& axes, const MutableView& output,
              const NormalizeOptions& options) {
  api::normalize(Op::rms_norm, input, axes, output, options);
}

void l2_normalize(const View& input, const Axes& axes, const MutableView& output,
                  const NormalizeOptions& options) {
  api::normalize(Op::l2_normalize, input, axes, output, options);
}

}  // namespace tenfold
