#include "graph/ops/formulas.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

namespace tenfold::graph::ops {
namespace {

template <class F>
constexpr std::size_t kOperandsOf = std::is_invocable_v<F, double>           ? 1
                                    : std::is_invocable_v<F, double, double> ? 2
                                                                             : 3;

template <class T, class F>
void loop(const std::array<const void*, kMaxOperands>& operands, std::size_t count, void* results) {
  const auto* a = static_cast<const T*>(operands[0]);
  const auto* b = static_cast<const T*>(operands[1]);
  const auto* c = static_cast<const T*>(operands[2]);
  auto* __restrict out = static_cast<T*>(results);
  for (std::size_t i = 0; i < count; ++i) {
    if constexpr (kOperandsOf<F> == 1) {
      out[i] = static_cast<T>(F()(a[i]));
    } else if constexpr (kOperandsOf<F> == 2) {
      out[i] = static_cast<T>(F()(a[i], b[i]));
    } else {
      out[i] = static_cast<T>(F()(a[i], b[i], c[i]));
    }
  }
}

template <class F>
constexpr Loops floats(F /*formula*/) {
  return {kOperandsOf<F>, &loop<float, F>, &loop<double, F>};
}

template <class F>
constexpr Loops numbers(F /*formula*/) {
  return {kOperandsOf<F>, &loop<float, F>, &loop<double, F>, &loop<std::int64_t, F>,
          &loop<std::uint64_t, F>};
}

/// For arithmetic that gives the same bits signed or not. Unsigned, it wraps instead of
/// overflowing.
template <class F>
constexpr Loops wrapping(F /*formula*/) {
  return {kOperandsOf<F>, &loop<float, F>, &loop<double, F>, &loop<std::uint64_t, F>,
          &loop<std::uint64_t, F>};
}

template <class T>
bool is_nan(T x) {
  if constexpr (std::is_integral_v<T>) return false;
  return std::isnan(x);
}

template <class T>
bool is_negative(T x) {
  return x < T{0};
}

template <class T>
T negated(T x) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(0 - static_cast<std::uint64_t>(x));
  return -x;
}

template <class T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return is_negative(x) ? negated(x) : x;
}

/// NaN in either gives NaN.
template <class T>
T larger(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

template <class T>
T smaller(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

/// An integer divisor is not 0. The lowest integer over -1 would trap.
template <class T>
T quotient(T a, T b) {
  return std::is_same_v<T, std::int64_t> && b == static_cast<T>(-1) ? negated(a) : a / b;
}

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
  }
}

template <class T>
T floored_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  if (remainder == 0) return static_cast<T>(std::copysign(0.0, static_cast<double>(b)));
  return is_negative(remainder) == is_negative(b) ? remainder : remainder + b;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  } else {
    if (is_negative(exponent) && magnitude(base) != 1) return 0;
    std::uint64_t result = 1;
    auto square = static_cast<std::uint64_t>(base);
    for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1U) {
      if ((bits & 1U) != 0) result *= square;
      square *= square;
    }
    return static_cast<T>(result);
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return larger(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double unit_clip(double x) { return smaller(larger(x, 0.0), 1.0); }
double gelu_by_tanh(double x) {
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(2 * slope * (x + 0.044715 * x * x * x));
}

constexpr bool kBool = true;

// A name with a colon is a variant that an attribute selects.
// clang-format off
constexpr auto kFormulas = std::to_array<Formula>({
    {"Cast",       numbers([](auto x) { return x; })},
    {"Abs",        numbers([](auto x) { return magnitude(x); })},
    {"Neg",        numbers([](auto x) { return negated(x); })},
    {"Sign",       numbers([](auto x) { return x > 0 ? 1 : is_negative(x) ? negated(decltype(x){1}) : x; })},
    {"Relu",       numbers([](auto x) { return larger<decltype(x)>(x, 0); })},
    {"Reciprocal", floats([](auto x) { return 1 / x; })},
    {"Sqrt",       floats([](auto x) { return std::sqrt(x); })},
    {"Exp",        floats([](auto x) { return std::exp(x); })},
    {"Expm1",      floats([](auto x) { return std::expm1(x); })},
    {"Log",        floats([](auto x) { return std::log(x); })},
    {"Log1p",      floats([](auto x) { return std::log1p(x); })},
    {"Floor",      floats([](auto x) { return std::floor(x); })},
    {"Ceil",       floats([](auto x) { return std::ceil(x); })},
    {"Round",      floats([](auto x) { return std::nearbyint(x); })},
    {"Erf",        floats([](auto x) { return std::erf(x); })},
    {"Sin",        floats([](auto x) { return std::sin(x); })},
    {"Cos",        floats([](auto x) { return std::cos(x); })},
    {"Tan",        floats([](auto x) { return std::tan(x); })},
    {"Asin",       floats([](auto x) { return std::asin(x); })},
    {"Acos",       floats([](auto x) { return std::acos(x); })},
    {"Atan",       floats([](auto x) { return std::atan(x); })},
    {"Sinh",       floats([](auto x) { return std::sinh(x); })},
    {"Cosh",       floats([](auto x) { return std::cosh(x); })},
    {"Tanh",       floats([](auto x) { return std::tanh(x); })},
    {"Asinh",      floats([](auto x) { return std::asinh(x); })},
    {"Acosh",      floats([](auto x) { return std::acosh(x); })},
    {"Atanh",      floats([](auto x) { return std::atanh(x); })},
    {"Sigmoid",    floats([](auto x) { return 1 / (1 + std::exp(-x)); })},
    {"Softplus",   floats([](double x) { return softplus(x); })},
    {"Softsign",   floats([](double x) { return x / (1 + std::abs(x)); })},
    {"Mish",       floats([](double x) { return x * std::tanh(softplus(x)); })},
    {"HardSwish",  floats([](double x) { return x * unit_clip(x / 6 + 0.5); })},
    {"Gelu",       floats([](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); })},
    {"Gelu:tanh",  floats([](double x) { return gelu_by_tanh(x); })},

    {"LeakyRelu",       floats([](auto x, auto a) { return x < 0 ? a * x : x; }), false, {{{"alpha", 0.01F}}}},
    {"ThresholdedRelu", floats([](auto x, auto a) { return x > a ? x : 0; }), false, {{{"alpha", 1}}}},
    {"Elu",             floats([](auto x, auto a) { return x < 0 ? a * std::expm1(x) : x; }), false, {{{"alpha", 1}}}},
    {"Celu",            floats([](auto x, auto a) { return x < 0 ? a * std::expm1(x / a) : x; }), false, {{{"alpha", 1}}}},
    {"Swish",           floats([](double x, double a) { return x * sigmoid(a * x); }), false, {{{"alpha", 1}}}},
    {"HardSigmoid",     floats([](double x, double a, double b) { return unit_clip(a * x + b); }), false,
                        {{{"alpha", 0.2F}, {"beta", 0.5F}}}},
    {"Selu",            floats([](auto x, auto a, auto g) { return g * (x > 0 ? x : a * std::expm1(x)); }), false,
                        {{{"alpha", 1.67326319F}, {"gamma", 1.05070102F}}}},

    {"Add",       wrapping([](auto a, auto b) { return a + b; })},
    {"Sub",       wrapping([](auto a, auto b) { return a - b; })},
    {"Mul",       wrapping([](auto a, auto b) { return a * b; })},
    {"Div",       numbers([](auto a, auto b) { return quotient(a, b); })},
    {"Mod",       numbers([](auto a, auto b) { return floored_remainder(a, b); })},
    {"Mod:fmod",  numbers([](auto a, auto b) { return truncated_remainder(a, b); })},
    {"Pow",       numbers([](auto a, auto b) { return power(a, b); })},
    {"Max",       numbers([](auto a, auto b) { return larger(a, b); })},
    {"Min",       numbers([](auto a, auto b) { return smaller(a, b); })},
    {"PRelu",     floats([](auto x, auto slope) { return x < 0 ? slope * x : x; })},
    {"Where",     wrapping([](auto condition, auto a, auto b) { return condition != 0 ? a : b; })},

    {"IsNaN",          floats([](auto x) { return std::isnan(x); }), kBool},
    {"IsInf",          floats([](auto x, auto low, auto high) { return std::isinf(x) && (x < 0 ? low : high) != 0; }), kBool},
    {"Not",            wrapping([](auto x) { return x == 0; }), kBool},
    {"And",            wrapping([](auto a, auto b) { return a != 0 && b != 0; }), kBool},
    {"Or",             wrapping([](auto a, auto b) { return a != 0 || b != 0; }), kBool},
    {"Xor",            wrapping([](auto a, auto b) { return (a != 0) != (b != 0); }), kBool},
    {"Equal",          wrapping([](auto a, auto b) { return a == b; }), kBool},
    {"Less",           numbers([](auto a, auto b) { return a < b; }), kBool},
    {"LessOrEqual",    numbers([](auto a, auto b) { return a <= b; }), kBool},
    {"Greater",        numbers([](auto a, auto b) { return a > b; }), kBool},
    {"GreaterOrEqual", numbers([](auto a, auto b) { return a >= b; }), kBool},
});
// clang-format on

}  // namespace

std::span<const Formula> formulas() { return kFormulas; }

const Formula& formula_of(std::string_view type) {
  return *std::ranges::find(kFormulas, type, &Formula::type);
}

}  // namespace tenfold::graph::ops
