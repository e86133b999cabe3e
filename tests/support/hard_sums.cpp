#include "support/hard_sums.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace tenfold::test {
namespace {

using Terms = std::vector<double>;

struct FloatFormat {
  explicit FloatFormat(DType dtype)
      : digits(dtype == DType::float64   ? 53
               : dtype == DType::float32 ? 24
               : dtype == DType::float16 ? 11
                                         : 8),
        highest(dtype == DType::float64   ? 1023
                : dtype == DType::float16 ? 15
                                          : 127),
        lowest(2 - highest - digits) {}

  [[nodiscard]] double largest() const { return std::ldexp(2 - std::ldexp(2, -digits), highest); }
  /// Drops the bits that the format lacks.
  [[nodiscard]] double cut(double x) const {
    if (x == 0) return x;
    const int last = std::max(std::ilogb(x) - digits + 1, lowest);
    return std::clamp(std::ldexp(std::trunc(std::ldexp(x, -last)), last), -largest(), largest());
  }

  int digits;
  /// The exponents of its highest bit and of its lowest.
  int highest;
  int lowest;
};

/// An integer in base 2^32, in units of 2^-1106: one digit finer than the least float64.
class LongInteger {
 public:
  void add(double x) {
    const auto bits = std::bit_cast<std::uint64_t>(x);
    const std::uint64_t field = bits >> 52U & 0x7FFU;
    const std::uint64_t significand = bits << 12U >> 12U | (field != 0 ? 1ULL << 52U : 0);
    const std::uint64_t place = std::max<std::uint64_t>(field, 1) + 31;
    const UInt128 shifted = UInt128{significand} << place % 32;
    for (unsigned d = 0; d < 3; ++d)
      digits_[place / 32 + d] +=
          (x < 0 ? -1 : 1) * std::int64_t{static_cast<std::uint32_t>(shifted >> 32 * d)};
  }

  double rounded_over(std::int64_t divisor, FloatFormat format) {
    carry();
    const bool negative = digits_.back() < 0;
    if (negative) {
      for (std::int64_t& digit : digits_) digit = -digit;
      carry();
    }
    std::int64_t remainder = 0;
    int top = 0;
    for (int d = kDigits; d-- > 0;) {
      const std::int64_t part = (remainder << 32) + digits_[d];
      digits_[d] = part / divisor;
      remainder = part % divisor;
      if (top == 0 && digits_[d] != 0)
        top = 32 * d + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(digits_[d])));
    }
    const int last = std::max(top - format.digits, format.lowest - kUnit);
    std::int64_t bits = 0;
    for (int place = top; place-- > last;) bits = 2 * bits + bit(place);
    const int half = last - 1;
    bool has_more = remainder != 0 || digits_[half / 32] % (std::int64_t{1} << half % 32) != 0;
    for (int d = 0; d < half / 32; ++d) has_more = has_more || digits_[d] != 0;
    if (bit(half) != 0 && (has_more || bits % 2 != 0)) ++bits;
    double size = std::ldexp(static_cast<double>(bits), last + kUnit);
    if (size > format.largest()) size = std::numeric_limits<double>::infinity();
    return negative ? -size : size;
  }

 private:
  static constexpr int kDigits = 69;
  static constexpr int kUnit = -1106;

  [[nodiscard]] std::int64_t bit(int place) const { return digits_[place / 32] >> place % 32 & 1; }
  void carry() {
    for (int d = 0; d + 1 < kDigits; ++d) {
      digits_[d + 1] += digits_[d] >> 32;
      digits_[d] &= 0xFFFFFFFF;
    }
  }

  std::array<std::int64_t, kDigits> digits_ = {};
};

class SetMaker {
 public:
  SetMaker(Random& random, std::size_t length, DType input, DType output)
      : random_(random), length_(length), input_(input), output_(output) {}

  Terms make(Data data) {
    const int reach = std::min(input_.highest, output_.highest);
    switch (data) {
      case Data::rare_ties:
        return make(random_.one_in(60) ? Data::ties : Data::ordinary);
      case Data::ordinary:
        return filled(-2, 0);
      case Data::wide:
        return filled(-33, 33);
      case Data::ties:
      case Data::mean_ties:
        return among_pairs(
            near_a_tie(between(-reach / 4, reach / 4), data == Data::mean_ties, input_.lowest),
            input_.lowest, input_.highest);
      case Data::tame_ties:
      case Data::tame_mean_ties:
        return among_pairs(
            near_a_tie(between(-2, 2), data == Data::tame_mean_ties, -output_.digits - 20), -3, 3);
      case Data::cancelling:
        return among_pairs({}, input_.lowest, between(0, input_.highest));
      case Data::centred: {
        Terms set = filled(-30, 1);
        if (!set.empty())
          set[0] = input_.cut(set[0] - std::accumulate(set.begin(), set.end(), 0.0));
        return set;
      }
      case Data::subnormal: {
        const int least = std::max(input_.lowest, output_.lowest - 3);
        return among_pairs({any(least, least + output_.digits + 6), any(least, least + 2)}, least,
                           random_.one_in(2) ? least + 60 : input_.highest);
      }
      case Data::overflowing: {
        const double largest = std::copysign(input_.cut(output_.largest()), any(0, 0));
        const double half_step = std::ldexp(std::copysign(1, largest), reach - output_.digits);
        return among_pairs(
            {largest, input_.cut(half_step), nudge(input_.lowest, reach - output_.digits)},
            input_.lowest, input_.highest);
      }
      case Data::sparse:
        break;
    }
    const int scale = between(-reach / 2, reach / 2);
    Terms set = filled(scale, scale + 3);
    for (double& each : set) each = random_.one_in(20) ? each : std::copysign(0, each);
    return set;
  }

 private:
  int between(int low, int high) {
    return low + static_cast<int>(random_.below(std::max(high - low, 0) + 1));
  }
  double any(int lowest_exponent, int highest_exponent) {
    const auto significand = static_cast<double>((1LL << 52) + random_.below(1LL << 52));
    const int exponent = between(lowest_exponent, std::min(highest_exponent, input_.highest));
    return input_.cut(std::ldexp(random_.one_in(2) ? significand : -significand, exponent - 52));
  }
  double nudge(int lowest_exponent, int under) {
    return random_.one_in(3) ? 0 : any(lowest_exponent, under - 3);
  }
  Terms filled(int lowest_exponent, int highest_exponent) {
    Terms set(length_);
    for (double& each : set) each = any(lowest_exponent, highest_exponent);
    return set;
  }

  /// Terms whose sum or mean lies halfway between two results, and perhaps a small one more.
  Terms near_a_tie(int exponent, bool is_mean, int lowest_exponent) {
    const std::int64_t least = 1LL << (output_.digits - 1);
    const UInt128 tie = 2 * (least + random_.below(least)) + 1;
    const double sign = random_.one_in(2) ? 1 : -1;
    int place = exponent - output_.digits;
    Terms terms = {nudge(lowest_exponent, place)};
    for (UInt128 rest = tie * (is_mean ? length_ : 1); rest != 0;
         rest >>= input_.digits, place += input_.digits) {
      const auto digit = static_cast<double>(rest % (UInt128{1} << input_.digits));
      terms.push_back(input_.cut(sign * std::ldexp(digit, place)));
    }
    std::ranges::reverse(terms);
    return terms;
  }

  Terms among_pairs(Terms terms, int lowest_exponent, int highest_exponent) {
    const bool has_pairs = !random_.one_in(4);
    while (terms.size() + 2 <= length_ && has_pairs) {
      terms.push_back(any(lowest_exponent, highest_exponent));
      terms.push_back(-terms.back());
    }
    terms.resize(length_);
    return terms;
  }

  Random& random_;
  std::size_t length_;
  FloatFormat input_;
  FloatFormat output_;
};

}  // namespace

double rounded_sum(const Terms& terms, std::int64_t divisor, DType dtype) {
  LongInteger total;
  for (const double x : terms) total.add(x);
  return total.rounded_over(divisor, FloatFormat(dtype));
}

Terms hard_set(Random& random, Data data, std::size_t length, DType input, DType output) {
  return SetMaker(random, length, input, output).make(data);
}

}  // namespace tenfold::test
