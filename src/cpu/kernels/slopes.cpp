// The loops of the backward passes. Sums are held in float64, in logical lanes.

#include <cstring>

#include "algebra/math.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/slope_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// A step takes this many elements, whatever the instruction set and the dtype.
constexpr std::size_t kSlopeStep = kMaxVectorBytes / sizeof(float);
constexpr std::size_t kSumVectors = kSlopeStep / kLanesOf<double>;

struct LaneSums {
  HWY_INLINE LaneSums() {
    for (auto& each : vectors) each = splat(0.0);
  }
  [[nodiscard]] HWY_INLINE double total() const {
    double lanes[kSlopeStep];
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kSumVectors; ++v)
      to_array(vectors[v], lanes + v * kLanesOf<double>);
    TENFOLD_UNROLL
    for (std::size_t half = kSlopeStep / 2; half > 0; half /= 2) {
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
    }
    return lanes[0];
  }

  Vec<double> vectors[kSumVectors];
};

/// Calls `step(line, first, offset, count)` for each step, whose elements lie in `line` from
/// `offset` on. The last step reads a copy, padded with `neutral` and with gradients of 0.
template <class T, class Step>
HWY_INLINE void for_each_step(const SlopeLine& given, T neutral, const Step& step) {
  const SlopeLine line = given;
  std::size_t first = 0;
  for (; first + kSlopeStep <= line.count; first += kSlopeStep) {
    prefetch(line.elements + first * sizeof(T), 2048);
    step(line, first, first, kSlopeStep);
  }
  if (first == line.count) return;
  T copies[3][kSlopeStep] = {};
  std::fill_n(copies[0], kSlopeStep, neutral);
  const auto copy = [&](const std::byte* from, T* to) -> const std::byte* {
    if (from == nullptr) return nullptr;
    std::memcpy(to, from + first * sizeof(T), (line.count - first) * sizeof(T));
    return reinterpret_cast<const std::byte*>(to);
  };
  step(SlopeLine{0, copy(line.elements, copies[0]), copy(line.gradients, copies[1]),
                 copy(line.weights, copies[2])},
       first, 0, line.count - first);
}

/// The centre is an element or a float64, so that the padding's deviation is 0.
template <class T>
void add_sums(const SlopeLine& line, double centre, SlopeSums& sums) {
  LaneSums d;
  LaneSums dd;
  LaneSums g;
  LaneSums gd;
  for_each_step(
      line, static_cast<T>(centre),
      [&](const SlopeLine& own, std::size_t, std::size_t offset, std::size_t) TENFOLD_LAMBDA {
        prefetch(own.gradients, static_cast<std::ptrdiff_t>(offset * sizeof(T) + 2048));
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < kSumVectors; ++v) {
          const std::size_t at = (offset + v * kLanesOf<double>)*sizeof(T);
          const auto deviation = load_doubles<T>(own.elements + at) - splat(centre);
          d.vectors[v] = d.vectors[v] + deviation;
          dd.vectors[v] = mul_add(deviation, deviation, dd.vectors[v]);
          if (own.gradients == nullptr) continue;
          auto gradient = load_doubles<T>(own.gradients + at);
          if (own.weights != nullptr) gradient = gradient * load_doubles<T>(own.weights + at);
          g.vectors[v] = g.vectors[v] + gradient;
          gd.vectors[v] = mul_add(gradient, deviation, gd.vectors[v]);
        }
      });
  sums = {sums.d + d.total(), sums.dd + dd.total(), sums.g + g.total(), sums.gd + gd.total()};
}

template <class T>
double greatest_in(const SlopeLine& line) {
  auto most = splat(-kInfinity<T>);
  for_each_step(
      line, -kInfinity<T>,
      [&](const SlopeLine& own, std::size_t, std::size_t offset, std::size_t) TENFOLD_LAMBDA {
        TENFOLD_UNROLL
        for (std::size_t i = 0; i < kSlopeStep; i += kLanesOf<T>)
          most = greater_number(load<T>(own.elements + (offset + i) * sizeof(T)), most);
      });
  T lanes[kLanesOf<T>];
  to_array(most, lanes);
  return *std::max_element(lanes, lanes + kLanesOf<T>);
}

template <class T>
double sum_exponentials(const SlopeLine& line, double centre) {
  constexpr std::size_t kParts = sizeof(double) / sizeof(T);
  LaneSums sums;
  for_each_step(
      line, -kInfinity<T>,
      [&](const SlopeLine& own, std::size_t, std::size_t offset, std::size_t) TENFOLD_LAMBDA {
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < kSumVectors; v += kParts) {
          const auto x = load<T>(own.elements + (offset + v * kLanesOf<double>)*sizeof(T));
          Vec<double> terms[kParts];
          widen_all<double>(exp_of_negative(x - splat(static_cast<T>(centre))), terms);
          TENFOLD_UNROLL
          for (std::size_t p = 0; p < kParts; ++p)
            sums.vectors[v + p] = sums.vectors[v + p] + terms[p];
        }
      });
  return sums.total();
}

/// Adds a step's terms to their cells, or to `sums` if they all share one.
template <class T>
HWY_INLINE void add_to_cells(Vec<T> terms, double* cells, std::ptrdiff_t stride, std::size_t first,
                             std::size_t lane, LaneSums& sums) {
  constexpr std::size_t kParts = sizeof(double) / sizeof(T);
  if (cells == nullptr) return;
  Vec<double> wide[kParts];
  widen_all<double>(terms, wide);
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < kParts; ++p) {
    auto& sum = sums.vectors[lane / kLanesOf<double> + p];
    // The padding of the last step adds 0 to the cells after the line's, for which there is room.
    double* own = cells + (stride != 0 ? first + lane + p * kLanesOf<double> : 0);
    stride != 0 ? to_array(from_array(own) + wide[p], own) : void(sum = sum + wide[p]);
  }
}

template <class T, Slope kSlope>
HWY_NOINLINE void apply_slope(const SlopeLine& line, const SlopeFactors& factors,
                              const ParameterCells& given, std::byte* to) {
  const ParameterCells cells = given;
  // The centre is subtracted in two parts, so that the slopes are as accurate at any offset.
  const auto centre = static_cast<T>(factors.centre);
  const auto rest = splat(static_cast<T>(factors.centre - centre));
  const auto scale = splat(static_cast<T>(factors.scale));
  const auto inner = splat(static_cast<T>(factors.inner));
  const auto offset = splat(static_cast<T>(factors.offset));
  const auto outer = splat(static_cast<T>(factors.outer));
  LaneSums of_weight;
  LaneSums of_bias;
  for_each_step(
      line, centre,
      [&](const SlopeLine& own, std::size_t first, std::size_t start,
          std::size_t count) TENFOLD_LAMBDA {
        std::byte spare[kSlopeStep * sizeof(T)];
        std::byte* results = count == kSlopeStep ? to + first * sizeof(T) : spare;
        TENFOLD_UNROLL
        for (std::size_t lane = 0; lane < kSlopeStep; lane += kLanesOf<T>) {
          const std::size_t at = (start + lane) * sizeof(T);
          const auto x = load<T>(own.elements + at);
          const auto z = (x - splat(centre) - rest) * scale;
          Vec<T> found = z;
          if constexpr (kSlope == Slope::of_norm) {
            auto gradient = load<T>(own.gradients + at);
            add_to_cells<T>(gradient * z, cells.of_weights, cells.stride, first, lane, of_weight);
            add_to_cells<T>(gradient, cells.of_biases, cells.stride, first, lane, of_bias);
            if (own.weights != nullptr) gradient = gradient * load<T>(own.weights + at);
            found = mul_add(z, inner, gradient + offset);
          } else if constexpr (kSlope == Slope::of_softmax) {
            found = x * (load<T>(own.gradients + at) + offset);
          } else if constexpr (kSlope == Slope::of_log_softmax) {
            found = mul_add(exp_of_negative(x), inner, load<T>(own.gradients + at));
          } else if constexpr (kSlope == Slope::sign) {
            found = zero_unless(magnitude(x) > splat(T{0}), hn::CopySign(splat(T{1}), x));
          } else if constexpr (kSlope == Slope::exponential) {
            found = exp_of_negative(x - splat(centre));
          }
          store(found * outer, results + lane * sizeof(T));
        }
        if (count < kSlopeStep) std::memcpy(to + first * sizeof(T), spare, count * sizeof(T));
      });
  if (cells.stride == 0 && cells.of_weights != nullptr) *cells.of_weights += of_weight.total();
  if (cells.stride == 0 && cells.of_biases != nullptr) *cells.of_biases += of_bias.total();
}

template <class T>
void apply_any_slope(Slope slope, const SlopeLine& line, const SlopeFactors& factors,
                     const ParameterCells& cells, std::byte* to) {
  switch (slope) {
    case Slope::of_norm:
      return apply_slope<T, Slope::of_norm>(line, factors, cells, to);
    case Slope::of_softmax:
      return apply_slope<T, Slope::of_softmax>(line, factors, cells, to);
    case Slope::of_log_softmax:
      return apply_slope<T, Slope::of_log_softmax>(line, factors, cells, to);
    case Slope::linear:
      return apply_slope<T, Slope::linear>(line, factors, cells, to);
    case Slope::sign:
      return apply_slope<T, Slope::sign>(line, factors, cells, to);
    case Slope::exponential:
      return apply_slope<T, Slope::exponential>(line, factors, cells, to);
  }
}

template <class T>
constexpr SlopeLoops kSlopeLoops = {&add_sums<T>, &greatest_in<T>, &sum_exponentials<T>,
                                    &apply_any_slope<T>};

}  // namespace

const SlopeLoops& slope_loops(DType element) {
  return element == DType::float32 ? kSlopeLoops<float> : kSlopeLoops<double>;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
