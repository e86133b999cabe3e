// The sums and means that need more than one float64 to be rounded once: those of 64-bit elements,
// those with a float64 result, and those for a stream. Below, u is 2^-53.

#include "algebra/certified_total.hpp"
#include "algebra/checked_integers.hpp"
#include "algebra/side_by_side.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// A reader that takes every element keeps no count, but a parked run still needs the room.
template <bool kCounts>
struct ReadTotal : SideBySide<CertifiedTotal, Total> {
  static HWY_INLINE Vec<double> count(const Vector& state)
    requires kCounts
  {
    return state.plane[kSplit];
  }
};

enum class Terms {
  plain,
  /// Their `value_bits`.
  mapped,
  /// All but those beside which lies a NaN. With no mask, that is the element itself.
  unmarked,
};

/// The sum starts from an *offset* of at least 4 n times the greatest of a run's n terms. So it
/// stays larger than any term, and two subtractions give the error of each addition. The offset is
/// a guess, and a run that shows it to be a bad one is read again.
///
/// Each error is under 1.3 u times the offset, and is a multiple of the least term's last bit. So
/// they add up exactly unless that term is some 2^30 times smaller than the greatest, and then lose
/// at most n u times their sum.
template <class T, Terms kTerms, std::size_t kSteps, bool kIsParked = false>
struct OffsetSum : ReaderDefaults {
  using State = ReadTotal<kTerms == Terms::unmarked>;
  using Element = T;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = kSteps;
  static constexpr std::size_t kShortRowSteps = 16;
  static constexpr std::size_t kRunsAtOnce = kIsParked ? 2 : 4;
  static constexpr bool kGuesses = true;
  static constexpr bool kParks = kIsParked;
  static constexpr bool kPeeks = !kIsParked;
  static constexpr bool kPaired = kTerms == Terms::unmarked;
  struct Term {
    Vec<double> x;
    Mask<double> skipped;
  };
  struct Run {
    Vec<double> offset;
    Vec<double> sum;
    Vec<double> errors;
    Vec<double> slack;
    /// Bounds on the terms' bits without the sign, and on those less 1, which leaves out 0. Each
    /// half of a lane is compared by itself, which is quicker, and only loosens them.
    Vec<std::uint32_t> greatest;
    Vec<std::uint32_t> least;
    Vec<Word> skipped;
    std::size_t steps;
  };

  explicit OffsetSum(const Constants& constants)
      : one_(splat(opaque(1.0))),
        value_bits_(splat_bits<double>(constants.value_bits)),
        guess_(splat(0.0)),
        highest_(splat(0U)),
        lowest_(splat(0U)) {}

  [[nodiscard]] HWY_INLINE Vec<double> read(const std::byte* from) const {
    const auto x = load_doubles<T>(from);
    return kTerms == Terms::mapped ? hn::And(x, value_bits_) : x;
  }
  [[nodiscard]] HWY_INLINE Term read(const std::byte* from, const std::byte* beside) const {
    return {read(from), is_nan(read(beside))};
  }
  [[nodiscard]] HWY_INLINE Vec<double> without_first(Vec<double> x, std::size_t lanes) const {
    return with_zeros_first(x, lanes);
  }
  [[nodiscard]] HWY_INLINE Term without_first(const Term& term, std::size_t lanes) const {
    return {term.x, either(term.skipped, first_lanes<double>(lanes))};
  }

  /// A parked run finds its offset from its first rows. Any other takes the last that served.
  [[nodiscard]] HWY_INLINE Run start() const {
    return {guess_, guess_, splat(0.0), splat(0.0), splat(0U), splat(~0U), splat(Word{0}), 0};
  }
  [[nodiscard]] HWY_INLINE Run start(Vec<double> x) const {
    if (HWY_UNLIKELY(!has_guess_)) {
      const auto sizes = zero_unless(magnitude(x) < splat(0x1p900), magnitude(x));
      set_guess(hn::MaxOfLanes(Tag<double>(), sizes) * splat(kLeastRatio * kMargin));
    }
    return start();
  }
  [[nodiscard]] HWY_INLINE Run start(const Term& term) const { return start(kept(term)); }

  /// The subtractions go to the multipliers, which would otherwise be idle.
  HWY_INLINE void absorb(Run& run, Vec<double> x, std::size_t /*step*/) const {
    const auto sum = run.sum + x;
    run.errors = run.errors + minus(x, minus(sum, run.sum));
    run.sum = sum;
    const auto size = as<Word>(x) + as<Word>(x);
    run.greatest = greater(run.greatest, as<std::uint32_t>(size));
    run.least = lesser(run.least, as<std::uint32_t>(size - splat(Word{1})));
  }
  HWY_INLINE void absorb(Run& run, const Term& term, std::size_t step) const {
    absorb(run, kept(term), step);
    run.skipped = run.skipped - as<Word>(hn::VecFromMask(Tag<double>(), term.skipped));
    run.steps = step + 1;
  }

  /// A quick test that no run `misguessed`, nor has any slack yet.
  [[nodiscard]] HWY_INLINE bool are_ordinary(std::span<const Run> runs) const {
    auto greatest = highest_;
    auto least = lowest_;
    auto excess = splat(0.0);
    TENFOLD_UNROLL
    for (const Run& run : runs) {
      greatest = greater(greatest, run.greatest);
      least = lesser(least, run.least);
      excess = greater_number(
          mul_add(size_in(run.greatest), splat(kLeastRatio), negated(run.offset)), excess);
    }
    if constexpr (kParks) return in_all_lanes<double>(excess == splat(0.0));
    return in_all_lanes<std::uint32_t>(((greatest ^ highest_) | (least ^ lowest_)) == splat(0U));
  }
  HWY_INLINE void accept(Run& run) const { run.slack = slack_of(run); }
  /// Where the offset was too small, or so needlessly large that the errors may have rounded.
  /// Beside an infinity or a NaN, any offset gives the right sum.
  [[nodiscard]] HWY_INLINE Mask<double> misguessed(const Run& run) const {
    const auto needed = size_in(run.greatest) * splat(kLeastRatio);
    const auto is_small =
        both(needed > run.offset, size_in(run.greatest) < splat(kInfinity<double>));
    if constexpr (kParks) return is_small;
    return either(is_small, both(may_round(run), needed * splat(4 * kMargin) < run.offset));
  }
  /// Takes a run back to how it was, but with a good offset. What it had summed by then is the
  /// first term after that. An offset that overflows raises the flag, and spoils the sum.
  HWY_INLINE void retry(Run& run, const Run& before) const {
    const auto offset =
        choose(misguessed(run), size_in(run.greatest) * splat(kLeastRatio * kMargin), run.offset);
    const auto earlier = before.sum - before.offset;
    run.offset = offset;
    run.sum = offset + earlier;
    run.errors = before.errors + (earlier - (run.sum - offset));
    run.skipped = before.skipped;
    if constexpr (!kParks) set_guess(zero_unless(is_finite(offset), offset));
  }

  /// The last bits of the least term make way for the count, which only lowers it.
  HWY_INLINE void park(const Run& run, States states, std::size_t index) const {
    const auto least = as<Word>(run.least);
    const auto shared = kPaired ? hn::AndNot(splat(kCountBits), least) | run.skipped : least;
    store_states<State>({run.offset, run.sum, run.errors, as<double>(shared)}, states, index);
  }
  [[nodiscard]] HWY_INLINE Run unpark(States states, std::size_t index) const {
    const auto [offset, sum, errors, shared] = load_states<State>(states, index).plane;
    const auto skipped = as<Word>(shared) & splat(kPaired ? kCountBits : 0);
    return {offset,     sum,       errors,
            splat(0.0), splat(0U), as<std::uint32_t>(as<Word>(shared) ^ skipped),
            skipped,    0};
  }
  HWY_INLINE void set_steps(Run& run, std::size_t steps) const { run.steps = steps; }

  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    const auto count = as<std::int64_t>(splat(Word{run.steps}) - run.skipped);
    parts[0] = {run.sum - run.offset, run.errors, kParks ? slack_of(run) : run.slack,
                kPaired ? small_to_float<double>(count) : splat(0.0)};
  }

 private:
  /// Of an offset to the greatest term: what is needed, and how much more a guess leaves.
  static constexpr double kLeastRatio = 4.0 * kSteps;
  static constexpr double kMargin = 16;
  /// Each group of a parked run's rows may have one more.
  static constexpr double kAdditions = 1.25 * kSteps + 2;
  /// Relative to the offset. The last bit of a float32 is 2^29 times that of a float64.
  static constexpr double kMostErrors = 1.3 * kAdditions * 0x1p-53;
  static constexpr double kLeastExactTerm = kMostErrors * (sizeof(T) == 8 ? 1 : 0x1p-29);
  static constexpr Word kCountBits = 0xFFFF;

  static HWY_INLINE Vec<double> kept(const Term& term) {
    return hn::IfThenZeroElse(term.skipped, term.x);
  }
  static HWY_INLINE Vec<double> size_in(Vec<std::uint32_t> bound) {
    return as<double>(shift_right<1>(as<Word>(bound)));
  }
  static HWY_INLINE Mask<double> may_round(const Run& run) {
    return run.offset * splat(kLeastExactTerm) > size_in(run.least);
  }
  static HWY_INLINE Vec<double> slack_of(const Run& run) {
    return zero_unless(may_round(run), run.offset) * splat(kMostErrors * kAdditions * 0x1p-53);
  }
  /// The limits keep only their high halves, rounded inward, since those are what is compared.
  HWY_INLINE void set_guess(Vec<double> offset) const {
    const auto low_half_bits = splat(Word{0xFFFFFFFF});
    const auto step = splat(Word{1} << 32U);
    const auto doubled = [&](double ratio) TENFOLD_LAMBDA {
      return shift_left<1>(as<Word>(guess_ * splat(ratio)));
    };
    guess_ = greater(offset, splat(0x1p-900));
    highest_ = as<std::uint32_t>((doubled(1 / kLeastRatio) - step) | low_half_bits);
    lowest_ = as<std::uint32_t>(hn::AndNot(low_half_bits, doubled(kLeastExactTerm) + step));
    has_guess_ = true;
  }
  [[nodiscard]] HWY_INLINE Vec<double> minus(Vec<double> a, Vec<double> b) const {
    return kHasFusedMultiplyAdd ? neg_mul_add(b, one_, a) : a - b;
  }

  Vec<double> one_;
  Vec<double> value_bits_;
  mutable Vec<double> guess_;
  /// The ordinary `Run::greatest` and `Run::least` for that offset.
  mutable Vec<std::uint32_t> highest_;
  mutable Vec<std::uint32_t> lowest_;
  mutable bool has_guess_ = false;
};

/// Adds the high halves of 64-bit integers apart from the whole, which may wrap.
struct HalvesSum : PairedReader {
  using State = ReadTotal<true>;
  using Element = Word;
  static constexpr std::size_t kLanes = kLanesOf<Word>;
  static constexpr std::size_t kShortRowSteps = 8;
  struct Term {
    Vec<Word> x;
    Vec<Word> mark;
  };
  struct Run {
    Vec<Word> whole;
    Vec<Word> high;
    Vec<Word> marks;
    std::size_t steps;
  };

  explicit HalvesSum(const Constants& constants)
      : mark_bits(splat(constants.mark_bits)),
        dropped_sign(constants.sign_bit & ~constants.value_bits),
        bias(constants.sign_bit & constants.value_bits) {}

  [[nodiscard]] HWY_INLINE Term read(const std::byte* from, const std::byte* beside) const {
    return {load<Word>(from), load<Word>(beside) & mark_bits};
  }
  [[nodiscard]] HWY_INLINE Term without_first(const Term& term, std::size_t lanes) const {
    return {term.x, term.mark | hn::VecFromMask(Tag<Word>(), first_lanes<Word>(lanes))};
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    return {splat(Word{0}), splat(Word{0}), splat(Word{0}), 0};
  }
  HWY_INLINE void absorb(Run& run, const Term& term, std::size_t step) const {
    const auto kept = hn::AndNot(term.mark, term.x);
    const auto x = dropped_sign != 0 ? magnitude_of(kept, dropped_sign) : kept ^ splat(bias);
    run = {run.whole + x, run.high + high_half(x), run.marks + term.mark, step + 1};
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    const auto real = [](Vec<Word> x)
                          TENFOLD_LAMBDA { return small_to_float<double>(as<std::int64_t>(x)); };
    const TwoDoubles sum =
        two_sum(real(run.high - splat(run.steps * (bias >> 32U))) * splat(0x1p32),
                real(run.whole - shift_left<32>(run.high)));
    parts[0] = {sum.high, sum.low, splat(0.0), real(splat(Word{run.steps}) + run.marks)};
  }

  Vec<Word> mark_bits;
  /// Signed elements are made unsigned by one or the other of these top bits.
  Word dropped_sign;
  Word bias;
};

template <class State>
HWY_INLINE Vec<double> finish_rounded(const typename State::Vector& state,
                                      const Settings& settings) {
  return round_once(part_of<CertifiedTotal>(state), count_of<State>(state, settings), settings);
}

/// The same for a float64, with no choice left to make.
template <bool kDivides>
HWY_INLINE Vec<double> finish_fused(const ReadTotal<false>::Vector& state,
                                    const Settings& settings) {
  return round_once<kDivides>(part_of<CertifiedTotal>(state),
                              count_of<ReadTotal<false>>(state, settings), false);
}

/// A stream takes only an exact pair, so any slack puts a total in doubt.
HWY_INLINE Vec<double> finish_high(const CertifiedTotal::Vector& state,
                                   const Settings& /*settings*/) {
  const auto high = state.plane[CertifiedTotal::kHigh];
  const auto is_doubtful =
      hn::AndNot(state.plane[CertifiedTotal::kSlack] == splat(0.0), is_finite(high));
  const auto marks = hn::VecFromMask(Tag<double>(), is_doubtful);
  flag_overflow_if_any(as<Word>(marks));
  return hn::Or(high, marks);
}

/// Once every total has some slack, a stream will read all their elements again.
bool are_all_doubtful(States states, std::size_t count) {
  const auto is_whole = [](const CertifiedTotal::Vector& state) HWY_ATTR {
    return hn::Not(state.plane[CertifiedTotal::kSlack] > splat(0.0));
  };
  if (any_state<CertifiedTotal>(states, count, is_whole)) return false;
  FloatFlags::raise_overflow();
  return true;
}

template <class RowReader, class ColumnReader = RowReader>
Kernels exact_kernels_of(DType input, const Request& request) {
  using State = typename RowReader::State;
  Kernels kernels = kernels_of<RowReader, ColumnReader>(input, request);
  kernels.may_doubt = true;
  if (request.row->map == Map::absolute) kernels.constants.value_bits >>= 1U;
  if constexpr (RowReader::kPaired) {
    kernels.any_too_few = &any_too_few<State>;
    follow_filter(kernels, request);
  }
  if (request.yield == Yield::results) {
    kernels.add_result(DType::float64, kFinishWith<State, finish_rounded<State>>);
    return kernels;
  }
  kernels.settled = &are_all_doubtful;
  kernels.add_result(DType::float64, kFinishWith<CertifiedTotal, finish_high>);
  kernels.add_result(DType::float64, &copy_plane, CertifiedTotal::kLow);
  if (request.row->finisher == Finisher::divide_by_count)
    kernels.add_result(DType::float64, kFinishWith<State, count_of<State>>);
  return kernels;
}

template <class T, Terms kTerms>
Kernels offset_kernels(const Request& request) {
  return exact_kernels_of<OffsetSum<T, kTerms, tuning::kOffsetSteps>,
                          OffsetSum<T, kTerms, tuning::kOffsetSteps, true>>(
      sizeof(T) == 8 ? DType::float64 : DType::float32, request);
}

}  // namespace

Kernels exact_sum_kernels(const Request& request, bool counts) {
  if (is_wide_integer(request.input)) return exact_kernels_of<HalvesSum>(request.input, request);
  if (fits_float32(request.input)) {
    return counts ? offset_kernels<float, Terms::unmarked>(request)
                  : offset_kernels<float, Terms::mapped>(request);
  }
  if (counts) return offset_kernels<double, Terms::unmarked>(request);
  if (request.row->map == Map::absolute) return offset_kernels<double, Terms::mapped>(request);
  Kernels kernels = offset_kernels<double, Terms::plain>(request);
  if (request.input == DType::float64 && request.is_only_for(DType::float64)) {
    using Reader = OffsetSum<double, Terms::plain, tuning::kMaxShortRows>;
    kernels.fused = request.row->finisher == Finisher::divide_by_count
                        ? fused_loops<Stored<Reader::State, finish_fused<true>>, Reader>()
                        : fused_loops<Stored<Reader::State, finish_fused<false>>, Reader>();
  }
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
