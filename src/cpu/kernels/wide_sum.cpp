// Exact sums of 64-bit integers and of their squares, for `mean`, `l2` and `log_sum` when they give
// integers.

#include "cpu/kernels/finishers.hpp"
#include "cpu/kernels/loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

constexpr std::size_t kDigits = 5;
constexpr std::uint64_t kTopBit = std::uint64_t{1} << 63U;

HWY_INLINE Vec<std::uint64_t> low_word(Vec<std::uint64_t> x) {
  return hn::And(x, splat<std::uint64_t>(0xFFFFFFFF));
}

/// A number in base 2^32, lowest digit first. Only the last digit may exceed the base.
struct WideTotal {
  using Lane = std::uint64_t;
  using Vector = Planes<Lane, kDigits>;
  static HWY_INLINE Vector identity() {
    Vector zero;
    for (auto& digit : zero.plane) digit = splat(Lane{0});
    return zero;
  }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    Vector sum;
    auto carry = splat(Lane{0});
    TENFOLD_UNROLL
    for (std::size_t d = 0; d < kDigits; ++d) {
      const auto digit = hn::Add(hn::Add(a.plane[d], b.plane[d]), carry);
      carry = hn::ShiftRight<32>(digit);
      sum.plane[d] = d + 1 < kDigits ? low_word(digit) : digit;
    }
    return sum;
  }
};

/// `Constants::flip` is the top bit for signed elements: XOR with it adds 2^63 to each.
template <Map kMap>
struct WideSum : ReaderDefaults {
  using State = WideTotal;
  using Element = std::uint64_t;
  using X = Vec<std::uint64_t>;
  using Run = WideTotal::Vector;
  static constexpr std::size_t kLanes = kLanesOf<std::uint64_t>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit WideSum(const Constants& constants) : flip(splat(constants.flip)) {}

  [[nodiscard]] HWY_INLINE X read(const std::byte* from) const {
    const X x = load<std::uint64_t>(from);
    if constexpr (kMap == Map::identity) return hn::Xor(x, flip);
    const X negative = as<std::uint64_t>(hn::BroadcastSignBit(as<std::int64_t>(hn::And(x, flip))));
    return hn::Sub(hn::Xor(x, negative), negative);
  }
  [[nodiscard]] HWY_INLINE X without_first(X x, std::size_t lanes) const {
    return hn::IfThenZeroElse(first_lanes<std::uint64_t>(lanes), x);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return WideTotal::identity(); }
  HWY_INLINE void absorb(Run& run, X x, std::size_t /*step*/) const {
    if constexpr (kMap == Map::identity) {
      add_at(run, 0, x);
    } else {
      const X high = hn::ShiftRight<32>(x);
      add_at(run, 0, multiply_low_words(x, x));
      add_at(run, 1, multiply_low_words(x, high));
      add_at(run, 1, multiply_low_words(x, high));
      add_at(run, 2, multiply_low_words(high, high));
    }
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, Run* parts) const {
    parts[0] = WideTotal::merge(run, WideTotal::identity());
  }

  /// Carries wait until the run closes.
  static HWY_INLINE void add_at(Run& run, std::size_t digit, X x) {
    run.plane[digit] = hn::Add(run.plane[digit], low_word(x));
    run.plane[digit + 1] = hn::Add(run.plane[digit + 1], hn::ShiftRight<32>(x));
  }

  X flip;
};

/// Saturates at 2^128 - 1, whose root is past every result type.
UInt128 total_at(States states, std::size_t index) {
  UInt128 total = 0;
  for (std::size_t d = kDigits; d-- > 0;) {
    const auto digit = read_element<std::uint64_t>(state_address<WideTotal>(states, d, index));
    if (d == kDigits - 1 && digit != 0) return ~UInt128{0};
    total = total << 32U | digit;
  }
  return total;
}

template <Finisher kFinisher>
void finish_exactly(States states, std::size_t count, const Constants& constants,
                    std::byte* results) {
  const Int128 added = Int128{constants.set_size} * constants.flip;
  for (std::size_t i = 0; i < count; ++i) {
    const UInt128 total = total_at(states, i);
    std::byte* result = results + i * sizeof(std::uint64_t);
    if constexpr (kFinisher == Finisher::square_root) {
      write_element(integer_root(total, constants), result);
    } else if constexpr (kFinisher == Finisher::divide_by_count) {
      write_element(integer_mean(static_cast<Int128>(total) - added, constants), result);
    } else {
      write_element(std::log(static_cast<double>(static_cast<Int128>(total) - added)), result);
    }
  }
}

}  // namespace

Kernels wide_sum_kernels(const Request& request) {
  const bool is_signed = request.input != DType::uint64;
  const DType input = is_signed ? DType::int64 : DType::uint64;
  Kernels kernels;
  if (request.row->finisher == Finisher::square_root) {
    kernels = kernels_of<WideSum<Map::square>>(input, DType::int64);
    kernels.finish = &finish_exactly<Finisher::square_root>;
  } else if (request.row->finisher == Finisher::divide_by_count) {
    kernels = kernels_of<WideSum<Map::identity>>(input, DType::int64);
    kernels.finish = &finish_exactly<Finisher::divide_by_count>;
  } else {
    kernels = kernels_of<WideSum<Map::identity>>(input, DType::float64);
    kernels.finish = &finish_exactly<Finisher::logarithm>;
  }
  kernels.constants.flip = is_signed ? kTopBit : 0;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
