#include "core/problem.hpp"

#include <cmath>
#include <variant>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"

namespace tenfold {
namespace {

// Leaves room to add a few offsets, or to scale a stride by a small factor, without overflow.
constexpr std::int64_t kMaxSpan = std::int64_t{1} << 56;

template <class Pointer>
Dims strides_of(const BasicView<Pointer>& view, const char* role, Device device = {}) {
  if (view.device.type != device.type ||
      (device.type != DeviceType::cpu && view.device.index != device.index)) {
    fail(ErrorCode::unsupported_device, "the {} must be on {}", role,
         device.type == DeviceType::cpu ? "the CPU" : formatted("CUDA device {}", device.index));
  }
  element_count(view.shape);
  if (view.strides.empty()) return dense_strides(view.shape, view.dtype);
  if (view.strides.size() != view.shape.size()) {
    fail(ErrorCode::invalid_argument, "the {} has shape {} but strides {}", role,
         to_string(view.shape), to_string(view.strides));
  }
  return view.strides;
}

/// Whether each axis steps past all that the axes of smaller stride span, as in any slice or
/// transpose of a dense tensor. No two elements then share a byte.
bool is_nested(const Dims& shape, const Dims& strides, DType dtype) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    auto inside = static_cast<std::int64_t>(size_of(dtype));
    for (std::size_t other = 0; other < shape.size(); ++other) {
      if (other != axis && shape[other] > 1 &&
          std::abs(strides[other]) <= std::abs(strides[axis])) {
        inside += (shape[other] - 1) * std::abs(strides[other]);
      }
    }
    if (std::abs(strides[axis]) < inside) return false;
  }
  return true;
}

std::optional<Int128> as_integer(const Scalar& scalar) {
  if (const auto* real = std::get_if<double>(&scalar)) {
    if (std::trunc(*real) != *real || std::abs(*real) > 0x1p64) return std::nullopt;
  }
  return std::visit([](auto value) { return static_cast<Int128>(value); }, scalar);
}

}  // namespace

Dims checked_strides(const View& view, const char* role) { return strides_of(view, role); }

Dims broadcast_strides(const View& view, const Dims& shape, const char* role) {
  const Dims own = strides_of(view, role);
  Dims strides = shape;
  bool fits = own.size() <= shape.size();
  for (std::size_t back = 1; fits && back <= shape.size(); ++back) {
    const std::int64_t extent = back <= own.size() ? view.shape[own.size() - back] : 1;
    fits = extent == 1 || extent == shape[shape.size() - back];
    strides[shape.size() - back] = extent == 1 ? 0 : own[own.size() - back];
  }
  if (!fits) {
    fail(ErrorCode::shape_mismatch, "the {} has shape {}, which does not broadcast to {}", role,
         to_string(view.shape), to_string(shape));
  }
  return strides;
}

ByteSpan span_of(const Dims& shape, const Dims& strides, DType dtype) {
  Int128 begin = 0;
  Int128 end = size_of(dtype);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    const Int128 reach = Int128{shape[axis] - 1} * strides[axis];
    (reach < 0 ? begin : end) += reach;
  }
  if (end - begin > kMaxSpan) {
    fail(ErrorCode::limit_exceeded, "shape {} with strides {} spans over 2^56 bytes",
         to_string(shape), to_string(strides));
  }
  return {static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end)};
}

void check_writable(const Dims& shape, const Dims& strides, DType dtype) {
  if (is_nested(shape, strides, dtype)) return;
  fail(ErrorCode::invalid_argument, "the output's axes overlap or interleave: shape {}, strides {}",
       to_string(shape), to_string(strides));
}

bool overlap(const void* a, ByteSpan a_span, const void* b, ByteSpan b_span) {
  const std::intptr_t b_from_a =
      reinterpret_cast<std::intptr_t>(b) - reinterpret_cast<std::intptr_t>(a);
  return a_span.begin < a_span.end && a_span.begin < b_from_a + b_span.end &&
         b_from_a + b_span.begin < a_span.end;
}

Element to_element(const Scalar& scalar, DType dtype) {
  const DefaultFloatMode mode;
  const auto real = std::visit([](auto value) { return static_cast<double>(value); }, scalar);
  Element element{};
  visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::is_same_v<T, Float16>) {
      write_element(to_float16(round_to_odd(real)), element.data());
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      write_element(to_bfloat16(round_to_odd(real)), element.data());
    } else if constexpr (std::is_floating_point_v<T>) {
      write_element(static_cast<T>(real), element.data());
    } else {
      const std::optional<Int128> integer = as_integer(scalar);
      const IntegerRange range = integer_range(dtype);
      if (!integer || *integer < range.lowest || *integer > range.highest) {
        fail(ErrorCode::invalid_argument, "the initial value {} is not a value of {}",
             std::visit([](auto value) { return formatted("{}", value); }, scalar), name_of(dtype));
      }
      write_element(static_cast<T>(*integer), element.data());
    }
  });
  return element;
}

void check_options(const OpRow& row, const Options& options) {
  if (options.last && row.result != ResultRule::index) {
    fail(ErrorCode::invalid_argument, "'last' is for the ops that give an index, not {}", row.name);
  }
  if (options.initial && !takes_initial(row)) {
    fail(ErrorCode::invalid_argument, "'initial' is for the minima and maxima, not {}", row.name);
  }
  if (options.correction != 0 && !takes_correction(row)) {
    fail(ErrorCode::invalid_argument,
         "'correction' is for the variances and standard deviations, not {}", row.name);
  }
  if (!std::isfinite(options.correction))
    fail(ErrorCode::invalid_argument, "the correction must be finite");
  if (options.mask && !takes_mask(row))
    fail(ErrorCode::invalid_argument, "{} takes no mask", row.name);
  if (options.mask && options.mask->dtype != DType::boolean) {
    fail(ErrorCode::unsupported_dtype, "a mask must be bool, not {}", name_of(options.mask->dtype));
  }
}

Problem::Problem(Op op, const View& input, const Axes& axes, const MutableView& output,
                 const Options& options, const Extras& extras)
    : row(&row_of(op)),
      input_dtype(input.dtype),
      output_dtype(output.dtype),
      input_swapped(input.byte_swapped && size_of(input.dtype) > 1),
      output_swapped(output.byte_swapped && size_of(output.dtype) > 1),
      last(options.last),
      mask(axes.mask(input.shape.size())),
      shape(input.shape),
      input_strides(strides_of(input, "input", extras.device)),
      masked(options.mask.has_value()),
      partial(extras.partial),
      correction(options.correction),
      epsilon(extras.epsilon) {
  check_options(*row, options);
  if (!partial && row->form != Form::normalizes) {
    const View* operand = extras.operand;
    check_result_dtype(*row,
                       operand != nullptr ? common_dtype(input_dtype, operand->dtype) : input_dtype,
                       output_dtype);
  }
  const Dims strides = strides_of(output, "output", extras.device);
  const bool keepdims = output.shape.size() == shape.size();
  if (output.shape != result_shape(shape, axes, keepdims)) {
    fail(ErrorCode::shape_mismatch, "the output has shape {}, but {} of {} gives {}",
         to_string(output.shape), row->name, to_string(shape),
         to_string(result_shape(shape, axes, keepdims)));
  }

  std::size_t output_axis = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (reduces(axis) ? set_size : output_count) *= shape[axis];
    output_strides.push_back(reduces(axis) ? 0 : strides[output_axis]);
    if (keepdims || !reduces(axis)) ++output_axis;
  }
  input_span = span_of(shape, input_strides, input_dtype);
  output_span = span_of(output.shape, strides, output_dtype);
  if (output_count > 1) check_writable(output.shape, strides, output_dtype);

  if (set_size == 0 && row->result == ResultRule::index) {
    fail(ErrorCode::empty_reduction, "attempt to get {} of an empty sequence", row->name);
  }
  if (options.initial) initial = to_element(*options.initial, input_dtype);
  if (options.mask) add_other(*options.mask);
  if (extras.operand != nullptr) add_other(*extras.operand);
  if (extras.second_output != nullptr) add_second_output(output, strides, *extras.second_output);
}

void Problem::add_other(const View& view) {
  if (masked && row->finisher == Finisher::divide_by_count && !is_float(output_dtype)) {
    fail(ErrorCode::unsupported_dtype, "a masked {} cannot give {}; ask for a float type",
         row->name, name_of(output_dtype));
  }
  other_strides = broadcast_strides(view, shape, masked ? "mask" : "second operand");
  other = {view.dtype, view.byte_swapped && size_of(view.dtype) > 1,
           span_of(shape, other_strides, view.dtype)};
}

void Problem::add_second_output(const MutableView& first, const Dims& first_strides,
                                const MutableView& second) {
  const DType dtype = second_dtype(*row, first.dtype);
  if (second.dtype != dtype) {
    fail(ErrorCode::unsupported_dtype, "the second result of {} is {}, not {}", row->name,
         name_of(dtype), name_of(second.dtype));
  }
  const Dims strides = strides_of(second, "second output");
  bool alike = second.shape == first.shape;
  for (std::size_t axis = 0; alike && output_count > 0 && axis < strides.size(); ++axis) {
    alike = first.shape[axis] == 1 || Int128{strides[axis]} * size_of(first.dtype) ==
                                          Int128{first_strides[axis]} * size_of(dtype);
  }
  if (!alike) {
    fail(ErrorCode::shape_mismatch,
         "the two outputs of {} must have the same shape, and the same strides in elements",
         row->name);
  }
  second_output = {dtype, second.byte_swapped && size_of(dtype) > 1,
                   span_of(second.shape, strides, dtype)};
}

}  // namespace tenfold
