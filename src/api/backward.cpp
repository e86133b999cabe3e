#include "tenfold/backward.hpp"

#include <algorithm>
#include <array>
#include <new>

#include "core/call.hpp"
#include "core/fail.hpp"
#include "cpu/backward/backward.hpp"
#include "cpu/instruction_sets.hpp"

namespace tenfold {
namespace {

void check_backward(Op op, const View& saved, const View& gradient, const Gradients& gradients,
                    const Options& options) {
  constexpr std::array kReductions = {Op::logsumexp, Op::var, Op::std,
                                      Op::l1,        Op::l2,  Op::sum_square};
  const OpRow& row = row_of(op);
  const bool has_sets = std::holds_alternative<Groups>(options.domain) ||
                        std::holds_alternative<Segments>(options.domain);
  const bool is_known = has_domain(options) ? has_sets && (op == Op::sum || op == Op::mean)
                                            : row.epilogue != Epilogue::none ||
                                                  std::ranges::count(kReductions, op) > 0;
  if (!is_known) fail(ErrorCode::unsupported_op, "{} has no backward pass here", row.name);
  check_options(op, options);
  const bool is_affine = row.options.has(Option::affine);
  if (options.mask || options.mean || options.initial || options.within || options.fill_value ||
      options.carry != nullptr || (options.weight && !is_affine)) {
    fail(ErrorCode::invalid_argument,
         "backward takes no mask, mean, initial, within, fill_value, carry or weights");
  }
  if (saved.device.type != DeviceType::cpu || gradients.input.device.type != DeviceType::cpu)
    fail(ErrorCode::unsupported_op, "backward runs only on the CPU");
  for (const DType dtype : {saved.dtype, gradient.dtype, gradients.input.dtype}) {
    if (size_of(dtype) == 1 || !is_float(dtype))
      fail(ErrorCode::unsupported_dtype, "backward takes floats, not {}", name_of(dtype));
  }
  if (gradients.input.shape != saved.shape) {
    fail(ErrorCode::shape_mismatch, "the input has shape {}, but its gradient has {}",
         to_string(saved.shape), to_string(gradients.input.shape));
  }
  if ((gradients.weight || gradients.bias) && !is_affine)
    fail(ErrorCode::invalid_argument, "{} has no weight or bias", row.name);
  if (gradients.weight && (!options.weight || options.weight->shape != gradients.weight->shape ||
                           (gradients.bias && gradients.bias->shape != options.weight->shape))) {
    fail(ErrorCode::shape_mismatch,
         "the gradient of a weight has that weight's shape, and so has that of a bias beside it");
  }
}

}  // namespace

bool backward(Op op, const View& saved, const Axes& axes, const View& gradient,
              const Gradients& gradients, const Options& options) {
  check_backward(op, saved, gradient, gradients, options);
  const cpu::KernelTable& table = cpu::active_table();
  try {
    if (!has_domain(options))
      return cpu::backward_over_axes(table, op, saved, axes, gradient, gradients, options);
    cpu::backward_over_sets(table, op, axes, gradient, gradients.input, options);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory for the backward pass of {}", name_of(op));
  }
  return true;
}

}  // namespace tenfold
