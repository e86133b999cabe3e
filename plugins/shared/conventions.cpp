#include "conventions.hpp"

#include <climits>
#include <cmath>
#include <limits>

#include "core/float_limits.hpp"
#include "core/op_table.hpp"
#include "graph/elements.hpp"
#include "tenfold/error.hpp"

namespace tenfold::plugin {
namespace {

using graph::Tensor;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool fits(const std::function<void()>& reduce) {
  try {
    reduce();
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::overflow) throw;
    return false;
  }
}

}  // namespace

std::optional<Tensor> Conventions::of_nothing(Op op, DType dtype) const {
  if (op == Op::mean) return Tensor::scalar(0, dtype);
  if (!has_finite_identities || !is_float(dtype) || (op != Op::max && op != Op::min))
    return std::nullopt;
  return Tensor::scalar(op == Op::max ? -largest_finite(dtype) : largest_finite(dtype), dtype);
}

bool Conventions::saturates(Op op, DType dtype) const {
  if (!is_integer(dtype) || (wraps_int32_products && op == Op::prod && dtype == DType::int32))
    return false;
  return row_of(op).result == ResultRule::wide_integer || op == Op::log_sum;
}

void saturate(Op op, const MutableView& output,
              const std::function<void(const MutableView&, bool wrap)>& reduce) {
  // Nearly all results fit, and then one reading is enough.
  if (op != Op::log_sum && fits([&] { reduce(output, false); })) return;
  const Tensor wide = Tensor::allocate(DType::float64, output.shape);
  reduce(wide.view_to_fill(), true);
  const std::vector<double> rounded = graph::elements_of<double>(wide);
  const auto store = [&](std::size_t index, double value) {
    graph::store_elements(&value, 1, output.dtype,
                          static_cast<std::byte*>(output.data) + index * size_of(output.dtype));
  };
  if (op == Op::log_sum) {
    // The logarithm of a negative sum becomes the lowest integer, as in ONNX Runtime.
    for (std::size_t i = 0; i < rounded.size(); ++i)
      store(i, std::isnan(rounded[i]) ? -kInfinity : rounded[i]);
    return;
  }
  reduce(output, true);
  const std::vector<double> wrapped =
      graph::elements_of<double>(Tensor::borrow(output.data, output.dtype, output.shape));
  // Wrapping moves a result by a multiple of the type's range, and rounding moves it by far less.
  const double half_range = std::ldexp(0.5, static_cast<int>(size_of(output.dtype)) * CHAR_BIT);
  for (std::size_t i = 0; i < rounded.size(); ++i) {
    if (std::abs(rounded[i] - wrapped[i]) > half_range)
      store(i, std::copysign(kInfinity, rounded[i]));
  }
}

}  // namespace tenfold::plugin
