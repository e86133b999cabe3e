// Float32 sums and means are the exact value, rounded once. The oracle is integer arithmetic.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "cpu/axes/program.hpp"
#include "cpu/instruction_sets.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

using Floats = std::vector<float>;

/// An integer in base 2^32, in units of 2^-181: one digit finer than the least float32.
class Exact {
 public:
  void add(float x) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t field = bits >> 23U & 0xFFU;
    const std::int64_t significand = (bits & 0x7FFFFFU) | (field != 0 ? 0x800000U : 0);
    const std::uint32_t place = std::max(field, 1U) + 31;
    const std::int64_t shifted = significand << place % 32;
    const std::int64_t sign = bits >> 31U != 0 ? -1 : 1;
    digits_[place / 32] += sign * (shifted & 0xFFFFFFFF);
    digits_[place / 32 + 1] += sign * (shifted >> 32);
  }

  /// The bits of the float32 nearest to the total over `divisor`, with ties to even.
  std::uint32_t rounded_over(std::int64_t divisor) {
    carry();
    const bool negative = digits_[kDigits - 1] < 0;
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
    const int last = std::max(top - 24, 32);
    std::uint64_t bits = 0;
    for (int place = last + 23; place >= last; --place) bits = 2 * bits + bit(place);
    const int half = last - 1;
    bool has_more = remainder != 0 || digits_[half / 32] % (std::int64_t{1} << half % 32) != 0;
    for (int d = 0; d < half / 32; ++d) has_more = has_more || digits_[d] != 0;
    if (bit(half) != 0 && (has_more || bits % 2 != 0)) ++bits;
    bits =
        std::min<std::uint64_t>(bits + (static_cast<std::uint64_t>(last - 32) << 23U), 0x7F800000);
    return static_cast<std::uint32_t>(bits) | (negative ? 0x80000000U : 0);
  }

 private:
  static constexpr int kDigits = 12;

  [[nodiscard]] std::uint64_t bit(int place) const {
    return static_cast<std::uint64_t>(digits_[place / 32] >> place % 32 & 1);
  }
  void carry() {
    for (int d = 0; d + 1 < kDigits; ++d) {
      digits_[d + 1] += digits_[d] >> 32;
      digits_[d] &= 0xFFFFFFFF;
    }
  }

  std::int64_t digits_[kDigits] = {};
};

enum class Data {
  ordinary,
  wide,
  ties,
  mean_ties,
  cancelling,
  centred,
  subnormal,
  overflowing,
  rare_ties
};
constexpr int kKindsOfData = static_cast<int>(Data::rare_ties) + 1;

float random_float(Random& random, std::int64_t lowest_exponent, std::int64_t exponents) {
  const auto significand = static_cast<float>((1 << 23) + random.below(1 << 23));
  const auto exponent = static_cast<int>(lowest_exponent + random.below(exponents));
  return std::ldexp(random.one_in(2) ? significand : -significand, exponent - 23);
}

/// The terms that decide a set's result, among pairs that cancel.
Floats hidden_among_pairs(Random& random, Floats terms, std::size_t length) {
  const bool has_pairs = !random.one_in(4);
  while (terms.size() + 2 <= length && has_pairs) {
    terms.push_back(random_float(random, -140, 267));
    terms.push_back(-terms.back());
  }
  terms.resize(length);
  return terms;
}

Floats one_set(Random& random, Data data, std::size_t length) {
  const float x = random_float(random, -20, 90);
  const float half_step = (std::nextafter(x, 2 * x) - x) / 2;
  const float nudge = random.one_in(3) ? 0 : random_float(random, -149, 80);
  Floats set(length);
  const auto fill = [&](std::int64_t lowest_exponent, std::int64_t exponents) {
    for (float& each : set) each = random_float(random, lowest_exponent, exponents);
  };
  switch (data) {
    case Data::rare_ties:
      if (random.one_in(60)) return hidden_among_pairs(random, {x, half_step, nudge}, length);
      [[fallthrough]];
    case Data::ordinary:
      fill(-2, 3);
      break;
    case Data::wide:
      fill(-33, 66);
      break;
    case Data::ties:
      return hidden_among_pairs(random, {x, half_step, nudge}, length);
    case Data::mean_ties: {
      const double total = (double{x} + half_step) * static_cast<double>(length);
      const auto high = static_cast<float>(total);
      return hidden_among_pairs(random, {high, static_cast<float>(total - high), nudge}, length);
    }
    case Data::cancelling:
      return hidden_among_pairs(random, {}, length);
    case Data::centred: {
      fill(-30, 32);
      const double mean =
          std::accumulate(set.begin(), set.end(), 0.0) / static_cast<double>(length);
      if (length > 0) set[0] = static_cast<float>(set[0] - mean * static_cast<double>(length));
      break;
    }
    case Data::subnormal:
      return hidden_among_pairs(
          random, {random_float(random, -149, 30), random_float(random, -149, 3)}, length);
    case Data::overflowing: {
      const float largest = std::copysign(std::numeric_limits<float>::max(), x);
      return hidden_among_pairs(random, {largest, std::copysign(0x1p103F, x), nudge}, length);
    }
  }
  return set;
}

/// A dense tensor, or every `step`th element of one, reduced over `axes`.
struct Shape {
  Dims extents;
  Dims axes;
  std::int64_t step = 1;
};

/// A reduction with its right results. Hidden elements and NaN are extra, so the rest still tie.
class Case {
 public:
  Case(const Shape& shape, Data data, Op op, bool masked, std::uint64_t seed)
      : shape_(shape), op_(op), masked_(masked) {
    Random random(seed);
    const auto count = static_cast<std::size_t>(element_count(shape.extents));
    const auto sets =
        static_cast<std::size_t>(element_count(result_shape(shape.extents, shape.axes)));
    std::vector<std::vector<std::size_t>> places(sets);
    const std::uint32_t reduced = Axes(shape.axes).mask(shape.extents.size());
    for (std::size_t i = 0; i < count; ++i) {
      std::size_t set = 0;
      for (std::size_t axis = shape.extents.size(), rest = i, weight = 1; axis-- > 0;) {
        const auto extent = static_cast<std::size_t>(shape.extents[axis]);
        if ((reduced >> axis & 1U) == 0)
          set += rest % extent * std::exchange(weight, weight * extent);
        rest /= extent;
      }
      places[set].push_back(i * static_cast<std::size_t>(shape.step));
    }
    values_.assign(count * static_cast<std::size_t>(shape.step), 0x1.234568p77F);
    mask_.assign(values_.size(), 0);
    for (std::vector<std::size_t>& own : places) fill_set(random, data, own);
  }

  [[nodiscard]] Call call(Floats& results) const {
    return {op_, input(), shape_.axes, output(results), options(nullptr)};
  }

  [[nodiscard]] std::size_t wrong_results(const cpu::KernelTable& table, Executor* executor) const {
    Floats results(expected_.size());
    reduce_on(table, op_, input(), shape_.axes, output(results), options(executor));
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < results.size(); ++i)
      wrong += std::bit_cast<std::uint32_t>(results[i]) != expected_[i] ? 1 : 0;
    return wrong;
  }

 private:
  void fill_set(Random& random, Data data, std::vector<std::size_t>& places) {
    const bool skips_nan = row_of(op_).elements == Elements::not_nan;
    const std::size_t left_out = masked_ || skips_nan ? places.size() / 4 : 0;
    const Floats terms = one_set(random, data, places.size() - left_out);
    Exact total;
    for (std::size_t i = 0; i < places.size(); ++i) {
      std::swap(places[i], places[i + static_cast<std::size_t>(random.below(
                                          static_cast<std::int64_t>(places.size() - i)))]);
      const bool counts = i < terms.size();
      const bool is_nan = !counts && skips_nan && (!masked_ || i % 2 == 0);
      if (counts) total.add(op_ == Op::l1 ? std::abs(terms[i]) : terms[i]);
      if (counts || is_nan) values_[places[i]] = counts ? terms[i] : std::nanf("");
      mask_[places[i]] = counts || is_nan ? 1 : 0;
    }
    const bool divides = row_of(op_).finisher == Finisher::divide_by_count;
    expected_.push_back(total.rounded_over(divides ? std::ssize(terms) : 1));
  }

  [[nodiscard]] View view_of(const void* data, DType dtype) const {
    View view = {data, dtype, shape_.extents, dense_strides(shape_.extents, dtype)};
    for (std::int64_t& stride : view.strides) stride *= shape_.step;
    return view;
  }
  [[nodiscard]] View input() const { return view_of(values_.data(), DType::float32); }
  [[nodiscard]] MutableView output(Floats& results) const {
    return {results.data(), DType::float32, result_shape(shape_.extents, shape_.axes)};
  }
  [[nodiscard]] Options options(Executor* executor) const {
    Options options = {.executor = executor};
    if (masked_) options.mask = view_of(mask_.data(), DType::boolean);
    return options;
  }

  Shape shape_;
  Op op_;
  bool masked_;
  Floats values_;
  std::vector<std::uint8_t> mask_;
  std::vector<std::uint32_t> expected_;
};

std::vector<Shape> shapes() {
  return {{{5, 4}, {1}},
          {{700, 3}, {1}},
          {{300, 13}, {1}},
          {{70, 49}, {1}},
          {{9, 700}, {1}},
          {{5, 900}, {0}},
          {{40, 70}, {0}},
          {{150, 90}, {0}},
          {{2001, 3}, {0}},
          {{40, 9, 5}, {1}},
          {{50, 3, 20}, {0, 2}},
          {{30, 100}, {1}, 2},
          {{3, 3, 3, 3, 3, 3, 3}, {0, 2, 4, 6}}};
}

TEST(Rounding, TheOracleAgreesWithKnownValues) {
  const auto sum_of = [](const Floats& terms, std::int64_t divisor = 1) {
    Exact total;
    for (const float x : terms) total.add(x);
    return std::bit_cast<float>(total.rounded_over(divisor));
  };
  EXPECT_EQ(sum_of({1, 0x1p-24F}), 1);
  EXPECT_EQ(sum_of({0x1p100F, 1, 0x1p-24F, 0x1p-100F, -0x1p100F}), 0x1.000002p0F);
  EXPECT_EQ(sum_of({-1, -0x1p-23F, -0x1p-24F}), -0x1.000004p0F);
  EXPECT_EQ(sum_of({0x1.8p-148F}, 2), 0x1p-148F);
  EXPECT_EQ(sum_of({1}, 3), 1.F / 3);
  EXPECT_EQ(sum_of({0x1.fffffep127F, 0x1p103F, -0x1p-149F}), 0x1.fffffep127F);
  EXPECT_TRUE(std::isinf(sum_of({0x1.fffffep127F, 0x1p103F})));
}

TEST(Rounding, EveryKernelRoundsOnce) {
  std::set<plan::Kernel> reached;
  std::uint64_t seed = 0;
  for (const Shape& shape : shapes()) {
    for (int data = 0; data < kKindsOfData; ++data) {
      for (const Op op : {Op::sum, Op::mean, Op::l1, Op::nansum, Op::nanmean}) {
        for (const bool masked : {false, true}) {
          const Case c(shape, static_cast<Data>(data), op, masked, ++seed);
          for (const cpu::KernelTable* table : cpu::runnable_tables()) {
            ASSERT_EQ(c.wrong_results(*table, nullptr), 0U)
                << name_of(op) << " on " << table->name << ", data " << data << ", seed " << seed;
          }
          Floats none;
          const Call call = c.call(none);
          reached.insert(cpu::Program(call, cpu::active_table()).schedule.kernel);
        }
      }
    }
  }
  EXPECT_EQ(reached.size(), static_cast<std::size_t>(plan::Kernel::gathered));
}

TEST(Rounding, SetsOfSeveralChunksRoundOnceOnAnyThreads) {
  std::uint64_t seed = 0;
  BackwardExecutor threads(4);
  for (const Shape& shape :
       {Shape{{270'001}, {0}}, Shape{{140, 2100}, {0}}, Shape{{90'001, 3}, {0}}}) {
    for (int data = 0; data < kKindsOfData; ++data) {
      const Op op = std::array{Op::sum, Op::mean, Op::nanmean, Op::l1}[++seed % 4];
      const Case c(shape, static_cast<Data>(data), op, seed % 5 == 0, seed);
      for (const cpu::KernelTable* table : cpu::runnable_tables()) {
        ASSERT_EQ(c.wrong_results(*table, &serial_executor()), 0U) << table->name << " " << seed;
        ASSERT_EQ(c.wrong_results(*table, &threads), 0U) << table->name << " " << seed;
      }
    }
  }
}

TEST(Rounding, SetsThatAreNotFiniteKeepTheirResultsAmongDoubtfulOnes) {
  const float infinity = std::numeric_limits<float>::infinity();
  // Enough short sets for many tiles, and some long ones.
  for (const auto& [sets, length] : {std::pair{200'000U, 6U}, {40U, 6U}, {40U, 300U}}) {
    Floats x(std::size_t{sets} * length);
    for (std::size_t set = 0; set < sets; ++set) {
      const float last = std::array{0.F, infinity, -infinity, -std::nanf("1")}[set % 4];
      std::ranges::copy(Floats{0x1p90F, 1, 0x1p-24F, 0x1p-100F, -0x1p90F, last}, &x[set * length]);
    }
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      Floats sums(sets);
      reduce_on(*table, Op::sum, {x.data(), DType::float32, {sets, length}}, {1},
                view(sums.data(), {sets}), {});
      for (std::size_t set = 0; set < sets; ++set) {
        const std::array<std::uint32_t, 4> expected = {0x3F800001, 0x7F800000, 0xFF800000,
                                                       0x7FC00000};
        ASSERT_EQ(std::bit_cast<std::uint32_t>(sums[set]), expected[set % 4])
            << table->name << " " << set;
      }
    }
  }
}

TEST(Rounding, EachKernelIsWrongWithoutTheFallback) {
  cpu::KernelTable table = cpu::active_table();
  table.kernels = [](const cpu::Request& request) {
    cpu::Kernels kernels = cpu::active_table().kernels(request);
    static cpu::Certificate trusting;
    trusting = {
        kernels.certificate != nullptr ? kernels.certificate->state : trusting.state,
        [](cpu::States, std::size_t, const cpu::Constants&, cpu::Excursion*) { return false; },
        kernels.fused};
    if (kernels.certificate != nullptr) kernels.certificate = &trusting;
    return kernels;
  };
  for (const Shape& shape : shapes()) {
    std::size_t wrong = 0;
    for (std::uint64_t seed = 0; seed < 4; ++seed)
      wrong +=
          Case(shape, Data::ties, Op::sum, false, seed).wrong_results(table, &serial_executor());
    EXPECT_GT(wrong, 0U) << shape.extents[0];
  }
}

TEST(Rounding, TheHostsInexactFlagStaysUp) {
  const Floats ones(4096, 1);
  float total = 0;
  volatile float third = 1;
  const FloatFlags::Bits flag = FloatFlags::kInexact;
  EXPECT_TRUE(FloatFlags::may_raise(flag, [&] {
    third = third / 7;
    reduce(Op::sum, view(ones), {0}, view(&total, {}));
  }));
  EXPECT_FALSE(FloatFlags::may_raise(flag, [&] { third = third * 2; }));
  EXPECT_EQ(total, 4096);
}

}  // namespace
}  // namespace tenfold::test
