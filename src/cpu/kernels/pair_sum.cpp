// Sums over two operands: dot products, squared distances and weighted averages.

#include "cpu/kernels/finishers.hpp"
#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/totals.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

enum class Pair { dot, distance, weighted };

/// In float64, where a product of two float32 is exact. A run of 8 float64 terms costs at most
/// 11 of the 16 rounding errors allowed. A second pass scales the second operand.
template <class T, Pair kPair, bool kScaled = false>
struct PairSum : PairedReader {
  using State =
      std::conditional_t<kPair == Pair::weighted, WeightedTotal<TotalFor<T>>, TotalFor<T>>;
  using Element = T;
  using Both = Planes<double, 2>;
  /// The terms, and the weights.
  using Run = Planes<double, 2>;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 8 ? 8 : 1U << 14U;
  static constexpr std::size_t kShortRowSteps = 4;

  explicit PairSum(const Constants& constants)
      : PairedReader(constants),
        one(splat(opaque(1.0))),
        scale(power_of_two(splat<std::int64_t>(-constants.exponent))) {}

  [[nodiscard]] HWY_INLINE Both read(const std::byte* from) const {
    const auto x = load_doubles<T>(from);
    const auto y = load_doubles<T>(beside(from));
    return {x, y};
  }
  [[nodiscard]] HWY_INLINE Both without_first(const Both& both, std::size_t lanes) const {
    const auto seen = first_lanes<double>(lanes);
    return {hn::IfThenZeroElse(seen, both.plane[0]), hn::IfThenZeroElse(seen, both.plane[1])};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {splat(0.0), splat(0.0)}; }
  HWY_INLINE void absorb(Run& run, const Both& both, std::size_t /*step*/) const {
    const auto x = both.plane[0];
    const auto weight = kScaled ? both.plane[1] * scale : both.plane[1];
    // Scaled to 0, a factor would turn an infinite term into NaN.
    const auto y = kScaled ? hn::IfThenElse(is_finite(x), weight, both.plane[1]) : weight;
    run.plane[0] = kPair == Pair::distance ? hn::MulAdd(x - y, x - y, run.plane[0])
                                           : hn::MulAdd(x, y, run.plane[0]);
    if constexpr (kPair == Pair::weighted)
      run.plane[1] = add_mapped<Map::identity>(run.plane[1], weight, one);
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    if constexpr (kPair == Pair::weighted) {
      parts[0] = State::of(run.plane[0], run.plane[1]);
    } else {
      parts[0] = State::of(run.plane[0]);
    }
  }

  Vec<double> one;
  Vec<double> scale;
};

template <Pair kPair>
struct WrappingPairSum : PairedReader {
  using State = WrappingTotal;
  using Element = std::uint64_t;
  using Run = Vec<Element>;
  static constexpr std::size_t kLanes = kLanesOf<Element>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit WrappingPairSum(const Constants& constants) : PairedReader(constants) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    const Run x = load<Element>(from);
    const Run y = load<Element>(beside(from));
    return kPair == Pair::distance ? multiply_wrapping(x - y, x - y) : multiply_wrapping(x, y);
  }
  [[nodiscard]] HWY_INLINE Run without_first(Run term, std::size_t lanes) const {
    return hn::IfThenZeroElse(first_lanes<Element>(lanes), term);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(Element{0}); }
  HWY_INLINE void absorb(Run& run, Run term, std::size_t /*step*/) const { run = run + term; }
  HWY_INLINE void close(Run run, const Positions& /*at*/, State::Vector* parts) const {
    parts[0] = {run};
  }
};

/// A second pass scales both totals alike.
template <class State>
struct Quotient {
  explicit Quotient(const Constants& /*constants*/) {}
  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    return canonical(State::total(state) / State::weight(state));
  }
};

/// Products that underflow count only when small weights then divide them.
template <class State, Pair kPair>
struct JudgeProducts {
  explicit JudgeProducts(const Constants& constants)
      : least(splat(static_cast<double>(constants.set_size) * std::numeric_limits<double>::min())) {
  }

  HWY_INLINE Doubts operator()(const typename State::Vector& state) const {
    const auto total = State::total(state);
    if constexpr (kPair == Pair::weighted) {
      const auto weight = State::weight(state);
      // Weights this small cause no overflow, and would not survive being scaled down.
      const auto small = hn::Lt(hn::Abs(weight), splat(0x1p-60));
      return {hn::Not(hn::Or(small, hn::And(is_finite(total), is_finite(weight)))),
              hn::And(hn::Lt(hn::Abs(total), least), hn::Lt(hn::Abs(weight), splat(1.0)))};
    } else {
      return {hn::Not(is_finite(total)), first_lanes<double>(0)};
    }
  }

  Vec<double> least;
};

template <class T, Pair kPair>
Kernels float_kernels(DType input) {
  using State = typename PairSum<T, kPair>::State;
  Kernels kernels = kernels_of<PairSum<T, kPair>>(input, DType::float64);
  if constexpr (kPair == Pair::weighted) {
    kernels.finish = kFinishWith<State, Quotient<State>>;
    kernels.starved = &any_weightless<State>;
  } else {
    kernels.finish = kFinishWith<State, RealFinish<State, Finisher::identity>>;
  }
  // A distance only grows, so it overflows only if its result does.
  if constexpr (sizeof(T) == 8 && kPair != Pair::distance) {
    kernels.screen = &screen_states<State, JudgeProducts<State, kPair>>;
    kernels.second_loops = kLoops<PairSum<T, kPair, true>>;
    kernels.second_exponent = 1000;
  }
  return kernels;
}

template <Pair kPair>
Kernels kernels_for(const Request& request) {
  if constexpr (kPair != Pair::weighted) {
    if (!is_float(request.output))
      return kernels_of<WrappingPairSum<kPair>>(DType::int64, DType::int64);
  }
  return fits_float32(common_dtype(request.input, request.other))
             ? float_kernels<float, kPair>(DType::float32)
             : float_kernels<double, kPair>(DType::float64);
}

}  // namespace

Kernels pair_sum_kernels(const Request& request) {
  const OpRow& row = *request.row;
  Kernels kernels = row.finisher == Finisher::divide_by_weight
                        ? kernels_for<Pair::weighted>(request)
                    : row.map == Map::product ? kernels_for<Pair::dot>(request)
                                              : kernels_for<Pair::distance>(request);
  kernels.pairing = Pairing::operand;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
