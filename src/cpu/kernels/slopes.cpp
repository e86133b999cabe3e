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
  /// The second half of the lanes is added to the first, again and again.
  [[nodiscard]] HWY_INLINE double total() const {
    LaneSums own = *this;
    TENFOLD_UNROLL
    for (std::size_t half = kSumVectors / 2; half > 0; half /= 2) {
      TENFOLD_UNROLL
      for (std::size_t v = 0; v < half; ++v)
        own.vectors[v] = own.vectors[v] + own.vectors[v + half];
    }
    auto sums = own.vectors[0];
    if constexpr (kVectorBytes > 32) sums = sums + bring_forward<32>(sums);
    if constexpr (kVectorBytes > 16) sums = sums + bring_forward<16>(sums);
    return hn::GetLane(sums + bring_forward<8>(sums));
  }

  Vec<double> vectors[kSumVectors];
};

/// S is how the elements, the gradients and the results are stored.
template <class S>
HWY_INLINE void store_rounded(Vec<FloatLane<S>> values, std::byte* to) {
  if constexpr (std::is_same_v<S, BFloat16>) {
    const auto bits = as<std::uint32_t>(canonical(values));
    const auto rounded = bits + splat(0x7FFFU) + (shift_right<16>(bits) & splat(1U));
    const hn::Rebind<std::uint16_t, Tag<float>> halves;
    store(hn::DemoteTo(halves, as<std::int32_t>(shift_right<16>(rounded))), to);
  } else {
    store(values, to);
  }
}

/// Calls `step(line, first, offset, count)` for each step, whose elements lie in `line` from
/// `offset` on. The last step reads a copy, padded with `neutral` and with gradients of 0.
template <class S, class Step>
HWY_INLINE void for_each_step(const SlopeLine& given, FloatLane<S> neutral, const Step& step) {
  using T = FloatLane<S>;
  const SlopeLine line = given;
  std::size_t first = 0;
  for (; first + kSlopeStep <= line.count; first += kSlopeStep) {
    prefetch(line.elements + first * sizeof(S), 2048);
    step(line, first, first, kSlopeStep);
  }
  if (first == line.count) return;
  S elements[kSlopeStep];
  S gradients[kSlopeStep] = {};
  T weights[kSlopeStep] = {};
  for (std::size_t i = 0; i < kSlopeStep; i += kLanesOf<T>)
    store_rounded<S>(splat(neutral), reinterpret_cast<std::byte*>(elements + i));
  const auto copy = [&](const std::byte* from, auto* to) -> const std::byte* {
    if (from == nullptr) return nullptr;
    std::memcpy(to, from + first * sizeof *to, (line.count - first) * sizeof *to);
    return reinterpret_cast<const std::byte*>(to);
  };
  step(SlopeLine{0, copy(line.elements, elements), copy(line.gradients, gradients),
                 copy(line.weights, weights)},
       first, 0, line.count - first);
}

/// The centre is an element or a float64, so that the padding's deviation is 0.
template <class S, bool kHasGradients, bool kHasWeights>
HWY_NOINLINE void add_sums(const SlopeLine& line, double centre, SlopeSums& sums) {
  using T = FloatLane<S>;
  LaneSums d;
  LaneSums dd;
  LaneSums g;
  LaneSums gd;
  for_each_step<S>(
      line, static_cast<T>(centre),
      [&](const SlopeLine& own, std::size_t, std::size_t offset, std::size_t) TENFOLD_LAMBDA {
        prefetch(own.gradients, static_cast<std::ptrdiff_t>(offset * sizeof(S) + 2048));
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < kSumVectors; ++v) {
          const std::size_t at = offset + v * kLanesOf<double>;
          const auto deviation = load_doubles<S>(own.elements + at * sizeof(S)) - splat(centre);
          d.vectors[v] = d.vectors[v] + deviation;
          dd.vectors[v] = mul_add(deviation, deviation, dd.vectors[v]);
          if constexpr (!kHasGradients) continue;
          auto gradient = load_doubles<S>(own.gradients + at * sizeof(S));
          if constexpr (kHasWeights)
            gradient = gradient * load_doubles<T>(own.weights + at * sizeof(T));
          g.vectors[v] = g.vectors[v] + gradient;
          gd.vectors[v] = mul_add(gradient, deviation, gd.vectors[v]);
        }
      });
  sums = {sums.d + d.total(), sums.dd + dd.total(), sums.g + g.total() * line.weight,
          sums.gd + gd.total() * line.weight};
}

template <class S>
void add_any_sums(const SlopeLine& line, double centre, SlopeSums& sums) {
  (line.gradients == nullptr ? add_sums<S, false, false>
   : line.weights == nullptr ? add_sums<S, true, false>
                             : add_sums<S, true, true>)(line, centre, sums);
}

template <class S>
double greatest_in(const SlopeLine& line) {
  using T = FloatLane<S>;
  auto most = splat(-kInfinity<T>);
  for_each_step<S>(
      line, -kInfinity<T>,
      [&](const SlopeLine& own, std::size_t, std::size_t offset, std::size_t) TENFOLD_LAMBDA {
        TENFOLD_UNROLL
        for (std::size_t i = 0; i < kSlopeStep; i += kLanesOf<T>)
          most = greater_number(load_floats<S>(own.elements + (offset + i) * sizeof(S)), most);
      });
  T lanes[kLanesOf<T>];
  to_array(most, lanes);
  return *std::max_element(lanes, lanes + kLanesOf<T>);
}

template <class S>
double sum_exponentials(const SlopeLine& line, double centre) {
  using T = FloatLane<S>;
  constexpr std::size_t kParts = kLanesOf<T> / kLanesOf<double>;
  LaneSums sums;
  for_each_step<S>(
      line, -kInfinity<T>,
      [&](const SlopeLine& own, std::size_t, std::size_t offset, std::size_t) TENFOLD_LAMBDA {
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < kSumVectors; v += kParts) {
          const auto x = load_floats<S>(own.elements + (offset + v * kLanesOf<double>)*sizeof(S));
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
template <class T, bool kIsShared>
HWY_INLINE void add_to_cells(Vec<T> terms, double* cells, std::size_t first, std::size_t lane,
                             LaneSums& sums) {
  constexpr std::size_t kParts = kLanesOf<T> / kLanesOf<double>;
  if (!kIsShared && cells == nullptr) return;
  Vec<double> wide[kParts];
  widen_all<double>(terms, wide);
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < kParts; ++p) {
    auto& sum = sums.vectors[lane / kLanesOf<double> + p];
    // The padding of the last step adds 0 to the cells after the line's, for which there is room.
    double* own = cells + (kIsShared ? 0 : first + lane + p * kLanesOf<double>);
    kIsShared ? void(sum = sum + wide[p]) : to_array(from_array(own) + wide[p], own);
  }
}

template <class S, Slope kSlope, bool kSharesCells = false>
HWY_NOINLINE void apply_slope(const SlopeLine& line, const SlopeFactors& factors,
                              const ParameterCells& given, std::byte* to) {
  using T = FloatLane<S>;
  const ParameterCells cells = given;
  const auto weight = splat(static_cast<T>(line.weight));
  // The centre is subtracted in two parts, so that the slopes are as accurate at any offset.
  const auto centre = static_cast<T>(factors.centre);
  const auto rest = splat(static_cast<T>(factors.centre - centre + factors.rest));
  const auto scale = splat(static_cast<T>(factors.scale));
  const auto inner = splat(static_cast<T>(factors.inner));
  const auto offset = splat(static_cast<T>(factors.offset));
  const auto outer = splat(static_cast<T>(factors.outer));
  LaneSums of_weight;
  LaneSums of_bias;
  for_each_step<S>(
      line, centre,
      [&](const SlopeLine& own, std::size_t first, std::size_t start,
          std::size_t count) TENFOLD_LAMBDA {
        std::byte spare[kSlopeStep * sizeof(S)];
        std::byte* results = count == kSlopeStep ? to + first * sizeof(S) : spare;
        prefetch<2>(results, 2048);
        TENFOLD_UNROLL
        for (std::size_t lane = 0; lane < kSlopeStep; lane += kLanesOf<T>) {
          const std::size_t at = (start + lane) * sizeof(S);
          const auto x = load_floats<S>(own.elements + at);
          const auto z = (x - splat(centre) - rest) * scale;
          Vec<T> found = z;
          if constexpr (kSlope == Slope::of_norm) {
            auto gradient = load_floats<S>(own.gradients + at);
            add_to_cells<T, kSharesCells>(gradient * z, cells.of_weights, first, lane, of_weight);
            add_to_cells<T, kSharesCells>(gradient, cells.of_biases, first, lane, of_bias);
            gradient = gradient * (own.weights == nullptr
                                       ? weight
                                       : load<T>(own.weights + (start + lane) * sizeof(T)));
            found = mul_add(z, inner, gradient + offset);
          } else if constexpr (kSlope == Slope::of_softmax) {
            found = x * (load_floats<S>(own.gradients + at) + offset);
          } else if constexpr (kSlope == Slope::of_log_softmax) {
            found = mul_add(exp_of_negative(x), inner, load_floats<S>(own.gradients + at));
          } else if constexpr (kSlope == Slope::sign) {
            found = zero_unless(magnitude(x) > splat(T{0}), hn::CopySign(splat(T{1}), x));
          } else if constexpr (kSlope == Slope::exponential) {
            found = exp_of_negative(x - splat(centre));
          }
          store_rounded<S>(found * outer, results + lane * sizeof(S));
        }
        if (count < kSlopeStep) std::memcpy(to + first * sizeof(S), spare, count * sizeof(S));
      });
  if (kSharesCells && cells.of_weights != nullptr) *cells.of_weights += of_weight.total();
  if (kSharesCells && cells.of_biases != nullptr) *cells.of_biases += of_bias.total();
}

template <class T>
void apply_any_slope(Slope slope, const SlopeLine& line, const SlopeFactors& factors,
                     const ParameterCells& cells, std::byte* to) {
  switch (slope) {
    case Slope::of_norm:
      if (cells.stride == 0 && (cells.of_weights != nullptr || cells.of_biases != nullptr))
        return apply_slope<T, Slope::of_norm, true>(line, factors, cells, to);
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
constexpr SlopeLoops kSlopeLoops = {&add_any_sums<T>, &greatest_in<T>, &sum_exponentials<T>,
                                    &apply_any_slope<T>};

}  // namespace

const SlopeLoops& slope_loops(DType element) {
  if (element == DType::bfloat16) return kSlopeLoops<BFloat16>;
  return element == DType::float32 ? kSlopeLoops<float> : kSlopeLoops<double>;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
