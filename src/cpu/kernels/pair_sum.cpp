// Sums over two operands: dot products, squared distances and weighted averages.

#include "algebra/checked_integers.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

enum class Pair { dot, distance, weighted };

/// In float64, where a product of two float32 is exact. A run of 8 float64 terms costs at most
/// 11 of the 16 rounding errors allowed.
template <class T, Pair kPair>
struct PairSum : PairedReader {
  using State =
      std::conditional_t<kPair == Pair::weighted, WeightedTotal<TotalFor<T>>, TotalFor<T>>;
  using Element = T;
  using Both = Planes<double, 2>;
  /// The terms, and the weights.
  using Run = Planes<double, 2>;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 8 ? 8 : kLongestRun;
  static constexpr std::size_t kShortRowSteps = 4;
  static constexpr bool kRounds = true;

  explicit PairSum(const Constants& /*constants*/) : one(splat(opaque(1.0))) {}

  [[nodiscard]] HWY_INLINE Both read(const std::byte* from, const std::byte* beside) const {
    const auto x = load_doubles<T>(from);
    const auto y = load_doubles<T>(beside);
    return {x, y};
  }
  [[nodiscard]] HWY_INLINE Both without_first(const Both& pair, std::size_t lanes) const {
    return {with_zeros_first(pair.plane[0], lanes), with_zeros_first(pair.plane[1], lanes)};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {splat(0.0), splat(0.0)}; }
  HWY_INLINE void absorb(Run& run, const Both& pair, std::size_t /*step*/) const {
    const auto x = pair.plane[0];
    const auto y = pair.plane[1];
    run.plane[0] = kPair == Pair::distance ? hn::MulAdd(x - y, x - y, run.plane[0])
                                           : hn::MulAdd(x, y, run.plane[0]);
    if constexpr (kPair == Pair::weighted)
      run.plane[1] = add_mapped<Map::identity>(run.plane[1], y, one);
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
};

/// The second pass that `Kernels::ends_exactly` describes.
template <Pair kPair>
struct NaNOrUnderflowSearch : PairSum<double, kPair> {
  using Run = Planes<double, 2>;
  static constexpr std::size_t kMaxSteps = kLongestRun;

  explicit NaNOrUnderflowSearch(const Constants& constants) : PairSum<double, kPair>(constants) {}

  HWY_INLINE void absorb(Run& run, const Run& terms, std::size_t /*step*/) const {
    const auto x = kPair == Pair::distance ? terms.plane[0] - terms.plane[1] : terms.plane[0];
    const auto y = kPair == Pair::distance ? x : terms.plane[1];
    const auto underflows =
        both(magnitude(x * y) < splat(0x1p-1022), lesser(magnitude(x), magnitude(y)) > splat(0.0));
    run.plane[0] = run.plane[0] + choose(either(is_nan(x), is_nan(y)), splat(kNaN<double>),
                                         zero_unless(underflows, splat(1.0)));
  }
};

/// It raises the flag for overflow if an element is past `Settings::limit`.
template <Pair kPair>
struct WrappingPairSum : PairedReader {
  using State = WrappingTotal;
  using Element = Word;
  /// The terms, and what `check_limit` needs.
  using Run = Planes<Word, 2>;
  static constexpr std::size_t kLanes = kLanesOf<Element>;

  explicit WrappingPairSum(const Constants& constants) : limit(constants.limit) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from, const std::byte* beside) const {
    const auto x = load<Element>(from);
    const auto y = load<Element>(beside);
    return {kPair == Pair::distance ? multiply_wrapping(x - y, x - y) : multiply_wrapping(x, y),
            with_element(with_element(splat(Word{0}), x, limit), y, limit)};
  }
  [[nodiscard]] HWY_INLINE Run without_first(const Run& term, std::size_t lanes) const {
    return {with_zeros_first(term.plane[0], lanes), term.plane[1]};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {splat(Word{0}), splat(Word{0})}; }
  HWY_INLINE void absorb(Run& run, const Run& term, std::size_t /*step*/) const {
    run = {run.plane[0] + term.plane[0], run.plane[1] | term.plane[1]};
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    check_limit(run.plane[1], limit);
    parts[0] = {run.plane[0]};
  }

  ElementLimit limit;
};

/// Each term that underflows loses at most 2^-1075, which counts only in a total this small.
template <class State, Pair kPair>
HWY_INLINE Doubts doubts_of_products(const typename State::Vector& state,
                                     const Constants& constants) {
  const auto total = State::total(state);
  auto in_range = is_finite(total);
  if constexpr (kPair == Pair::weighted) in_range = both(in_range, is_finite(State::weight(state)));
  // A distance only grows, so it overflows only if its result does.
  return {kPair == Pair::distance ? no_lanes<double>() : hn::Not(in_range),
          magnitude(total) < splat(static_cast<double>(constants.set_size) * 0x1p-1022)};
}

/// These totals are never scaled and have no finisher. Beside short rows, the tests for both in
/// `finish_total` would take a seventh of the time.
template <class State>
HWY_INLINE Vec<double> finish_bare_total(const typename State::Vector& state,
                                         const Settings& /*settings*/) {
  return canonical(State::total(state));
}

template <class T, Pair kPair>
Kernels float_kernels(DType input, const Request& request) {
  using State = typename PairSum<T, kPair>::State;
  Kernels kernels = kernels_of<PairSum<T, kPair>>(input, request);
  if constexpr (kPair == Pair::weighted) {
    kernels.add_result(DType::float64, kFinishWith<State, finish_weighted_mean<State>>);
    kernels.any_too_few = &any_too_few<State>;
  } else {
    kernels.add_result(DType::float64, kFinishWith<State, finish_bare_total<State>>);
  }
  if constexpr (sizeof(T) == 8) {
    if (request.input != DType::float64 && request.other != DType::float64) return kernels;
    kernels.find_excursions = &find_excursions<State, doubts_of_products<State, kPair>>;
    kernels.second_loops = kLoops<NaNOrUnderflowSearch<kPair>>;
    kernels.ends_exactly = true;
  }
  return kernels;
}

template <Pair kPair>
Kernels pair_sum_kernels_for(const Request& request) {
  if constexpr (kPair != Pair::weighted) {
    if (!is_float(request.output())) {
      if (request.overflow == Overflow::is_found) return checked_integer_kernels(request);
      Kernels kernels = kernels_of<WrappingPairSum<kPair>>(DType::int64, request);
      const DType element = common_dtype(request.input, request.other);
      const DType total = is_signed_integer(element) ? DType::int64 : widest_like(request.output());
      kernels.add_result(total, &copy_plane);
      if (request.overflow == Overflow::is_flagged)
        kernels.constants.limit =
            limit_for_sums(request.row->map, element, request.set_size, total);
      return kernels;
    }
  }
  return fits_float32(common_dtype(request.input, request.other))
             ? float_kernels<float, kPair>(DType::float32, request)
             : float_kernels<double, kPair>(DType::float64, request);
}

}  // namespace

Kernels pair_sum_kernels(const Request& request) {
  const OpRow& row = *request.row;
  Kernels kernels = row.finisher == Finisher::divide_by_weight
                        ? pair_sum_kernels_for<Pair::weighted>(request)
                    : row.map == Map::product ? pair_sum_kernels_for<Pair::dot>(request)
                                              : pair_sum_kernels_for<Pair::distance>(request);
  kernels.beside = Beside::operand;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
