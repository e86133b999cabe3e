#include "data/difference.hpp"

#include <algorithm>
#include <cmath>

#include "core/float_mode.hpp"
#include "core/real.hpp"
#include "core/text.hpp"
#include "plan/slabs.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::data {
namespace {

/// One slab of a tensor in row-major order, in 8 bytes for each element, with nothing rounded.
struct Widened {
  explicit Widened(const View& whole)
      : view(whole), dtype(is_wide_integer(whole.dtype) ? whole.dtype : DType::float64) {}

  void read(const plan::Slab& slab) {
    values.resize(static_cast<std::size_t>(element_count(slab.shape)));
    reduce(Op::sum, slab.of(view, view.shape), Axes::none(), {values.data(), dtype, slab.shape});
  }
  [[nodiscard]] Real exactly(std::size_t i) const {
    return load_real(reinterpret_cast<const std::byte*>(&values[i]), dtype, false);
  }

  View view;
  DType dtype;
  std::vector<double> values = {};
};

double reduced(Op op, const std::vector<double>& values) {
  double result = 0;
  reduce(op, {values.data(), DType::float64, {std::ssize(values)}}, Axes::all(),
         {&result, DType::float64});
  return result;
}

/// It may change the values.
Real sum_of_squares(std::vector<double>& values) {
  Real norm = reduced(Op::l2, values);
  if (!isfinite(norm)) {
    for (double& value : values) value /= kSlabElements;
    norm = Real(reduced(Op::l2, values)) * kSlabElements;
  }
  return norm * norm;
}

/// Leaves the differences in `own`, and the finite elements in `other`, both as doubles.
void subtract(Widened& own, Widened& other) {
  const bool are_doubles = own.dtype == DType::float64 && other.dtype == DType::float64;
  for (std::size_t i = 0; i < own.values.size(); ++i) {
    const double a = are_doubles ? own.values[i] : static_cast<double>(own.exactly(i));
    const double b = are_doubles ? other.values[i] : static_cast<double>(other.exactly(i));
    const double gap = are_doubles ? a - b : static_cast<double>(own.exactly(i) - other.exactly(i));
    const bool are_alike = a == b || (std::isnan(a) && std::isnan(b));
    own.values[i] = !std::isnan(gap) ? gap : are_alike ? 0 : HUGE_VAL;
    other.values[i] = std::isfinite(b) ? b : 0;
  }
}

}  // namespace

Difference difference_of(const Tensor& own, const Tensor& other) {
  if (own.shape != other.shape)
    return {.refusal = formatted("the other has shape [{}]", joined(other.shape))};
  if (!own.view || !other.view)
    return {.refusal = own.view ? "the other is not read" : "it is not read"};
  if (!std::ranges::equal(own.view->shape, own.shape) || own.view->shape != other.view->shape)
    return {.refusal = "some elements are masked"};
  if (element_count(own.view->shape) == 0) return {};

  const DefaultFloatMode mode;
  Widened gaps(*own.view);
  Widened others(*other.view);
  double greatest = 0;
  Real of_gaps = 0;
  Real of_others = 0;
  plan::for_each_slab(own.view->shape, 0, kSlabElements, [&](const plan::Slab& slab) {
    gaps.read(slab);
    others.read(slab);
    subtract(gaps, others);
    greatest = std::max(greatest, reduced(Op::linf, gaps.values));
    of_gaps = of_gaps + sum_of_squares(gaps.values);
    of_others = of_others + sum_of_squares(others.values);
  });
  return {greatest, greatest == 0 ? 0 : static_cast<double>(sqrt(of_gaps / of_others))};
}

}  // namespace tenfold::data
