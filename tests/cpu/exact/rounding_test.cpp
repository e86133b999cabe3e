// Sums and means are the exact value, rounded once. The oracle is integer arithmetic.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

#include "core/real.hpp"
#include "core/text.hpp"
#include "cpu/axes/program.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/instruction_sets.hpp"
#include "support/hard_sums.hpp"
#include "tenfold/accumulator.hpp"

namespace tenfold::test {
namespace {

using Bytes = std::vector<std::byte>;
using enum DType;

/// A dense tensor, or every `step`th element of one, reduced over `axes`. With `groups`, those are
/// of its one reduced axis; and if they are `sorted`, they are given as segments.
struct Shape {
  Dims extents;
  Dims axes;
  std::int64_t step = 1;
  std::int64_t groups = 0;
  bool sorted = false;
};

struct DTypes {
  DType input;
  DType output;
};

/// A reduction with its right results. Hidden elements and NaN are extra, so the rest still tie.
class Case {
 public:
  Case(const Shape& shape, DTypes dtypes, Data data, Op op, bool masked, std::uint64_t seed)
      : shape_(shape),
        dtypes_(dtypes),
        op_(op),
        masked_(masked),
        random_(seed),
        name_(formatted("{} of {} {} to {}, data {}, seed {}", name_of(op), name_of(dtypes.input),
                        to_string(shape.extents), name_of(dtypes.output), static_cast<int>(data),
                        seed)) {
    const std::int64_t count = element_count(shape.extents) * shape.step;
    values_.resize(static_cast<std::size_t>(count) * size_of(dtypes.input));
    for (std::int64_t i = 0; i < count; ++i) store(0x1.24p13, static_cast<std::size_t>(i));
    mask_.resize(static_cast<std::size_t>(count));
    if (shape.groups > 0) make_labels();
    for (std::vector<std::size_t>& own : places_of_sets()) fill_set(data, own);
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] plan::Kernel kernel() const {
    const Call call(op_, input(), shape_.axes, output(nullptr), options(nullptr));
    return cpu::Program(call, cpu::active_table()).schedule.kernel;
  }

  [[nodiscard]] std::size_t wrong_results(const cpu::KernelTable& table, Executor* executor) const {
    Bytes results(expected_.size());
    reduce_on(table, op_, input(), shape_.axes, output(results.data()), options(executor));
    return count_wrong(results);
  }

  /// The first axis is cut at random. Some chunks go to an accumulator that is stored and merged.
  [[nodiscard]] std::size_t wrong_when_streamed() {
    Accumulator whole(op_, shape_.axes, {.dtype = dtypes_.output});
    for_each_chunk([&](std::int64_t /*first*/, const View& chunk, const Options& own) {
      if (random_.one_in(2)) return whole.update(chunk, {.mask = own.mask});
      Accumulator part(op_, shape_.axes, whole.options());
      part.update(chunk, {.mask = own.mask});
      whole.merge(Accumulator::from_bytes(part.to_bytes()));
    });
    Bytes results(expected_.size());
    Accumulator::from_bytes(whole.to_bytes()).result(output(results.data()));
    return count_wrong(results);
  }

  /// The same for groups. Some chunks have a carry of their own, which is merged in as a part.
  [[nodiscard]] std::size_t wrong_with_a_carry(const cpu::KernelTable& table) {
    Bytes results(expected_.size());
    Carry whole;
    std::vector<std::int64_t> every_group(static_cast<std::size_t>(shape_.groups));
    std::iota(every_group.begin(), every_group.end(), 0);
    for_each_chunk([&](std::int64_t first, const View& chunk, Options own) {
      Carry apart = {.skips_results = true};
      own.carry = chunk.shape[0] > 0 && random_.one_in(2) ? &apart : &whole;
      own.domain = Groups{{labels_.data() + first, int64, {chunk.shape[0]}}, shape_.groups};
      reduce_on(table, op_, chunk, shape_.axes, output(results.data()), own);
      if (own.carry == &apart) whole.parts.push_back({every_group, apart.states});
    });
    return count_wrong(results);
  }

 private:
  [[nodiscard]] std::size_t axis() const { return static_cast<std::size_t>(shape_.axes[0]); }

  void make_labels() {
    for (std::int64_t i = 0; i < shape_.extents[axis()]; ++i)
      labels_.push_back(random_.below(shape_.groups));
    if (!shape_.sorted) return;
    std::ranges::sort(labels_);
    for (std::int64_t group = 0; group <= shape_.groups; ++group)
      offsets_.push_back(std::ranges::lower_bound(labels_, group) - labels_.begin());
  }

  [[nodiscard]] std::vector<std::vector<std::size_t>> places_of_sets() const {
    std::vector<std::vector<std::size_t>> places(
        static_cast<std::size_t>(element_count(output(nullptr).shape)));
    const std::uint32_t reduced = Axes(shape_.axes).mask(shape_.extents.size());
    for (std::int64_t i = 0, count = element_count(shape_.extents); i < count; ++i) {
      std::int64_t set = 0;
      std::int64_t rest = i;
      std::int64_t weight = 1;
      for (std::size_t axis = shape_.extents.size(); axis-- > 0; rest /= shape_.extents[axis]) {
        const std::int64_t index = rest % shape_.extents[axis];
        if ((reduced >> axis & 1U) == 0) {
          set += index * std::exchange(weight, weight * shape_.extents[axis]);
        } else if (shape_.groups > 0) {
          set += labels_[static_cast<std::size_t>(index)] *
                 std::exchange(weight, weight * shape_.groups);
        }
      }
      places[static_cast<std::size_t>(set)].push_back(static_cast<std::size_t>(i * shape_.step));
    }
    return places;
  }

  void store(double x, std::size_t place) {
    store_real(x, dtypes_.input, false, &values_[place * size_of(dtypes_.input)]);
  }

  void fill_set(Data data, std::vector<std::size_t>& places) {
    const bool skips_nan = row_of(op_).elements == Elements::not_nan;
    const std::size_t left_out = masked_ || skips_nan ? places.size() / 4 : 0;
    std::vector<double> terms =
        hard_set(random_, data, places.size() - left_out, dtypes_.input, dtypes_.output);
    for (std::size_t i = 0; i < places.size(); ++i) {
      std::swap(places[i], places[i + static_cast<std::size_t>(random_.below(
                                          static_cast<std::int64_t>(places.size() - i)))]);
      const bool counts = i < terms.size();
      const bool is_nan = !counts && skips_nan && (!masked_ || i % 2 == 0);
      if (counts || is_nan) store(counts ? terms[i] : std::nan(""), places[i]);
      if (counts && op_ == Op::l1) terms[i] = std::abs(terms[i]);
      mask_[places[i]] = counts || is_nan ? 1 : 0;
    }
    const std::int64_t divisor =
        row_of(op_).finisher == Finisher::divide_by_count ? std::ssize(terms) : 1;
    expected_.resize(expected_.size() + size_of(dtypes_.output));
    store_real(divisor == 0 ? std::nan("") : rounded_sum(terms, divisor, dtypes_.output),
               dtypes_.output, false, &expected_[expected_.size() - size_of(dtypes_.output)]);
  }

  [[nodiscard]] std::size_t count_wrong(const Bytes& results) const {
    const std::size_t size = size_of(dtypes_.output);
    std::size_t wrong = 0;
    for (std::size_t at = 0; at < results.size(); at += size)
      wrong += std::memcmp(&results[at], &expected_[at], size) != 0 ? 1 : 0;
    return wrong;
  }

  /// The last chunk is empty.
  template <class Visitor>
  void for_each_chunk(const Visitor& visit) {
    const std::int64_t rows = shape_.extents[0];
    for (std::int64_t first = 0, count = 1; count > 0; first += count) {
      count = std::min(1 + random_.below(rows / 2 + 1), rows - first);
      const auto cut = [&](View view) {
        view.data = static_cast<const std::byte*>(view.data) + first * view.strides[0];
        view.shape[0] = count;
        return view;
      };
      Options own;
      if (masked_) own.mask = cut(view_of(mask_.data(), boolean));
      visit(first, cut(input()), own);
    }
  }

  [[nodiscard]] View view_of(const void* data, DType dtype) const {
    View view = {data, dtype, shape_.extents, dense_strides(shape_.extents, dtype)};
    for (std::int64_t& stride : view.strides) stride *= shape_.step;
    return view;
  }
  [[nodiscard]] View input() const { return view_of(values_.data(), dtypes_.input); }
  [[nodiscard]] MutableView output(std::byte* results) const {
    Dims extents = result_shape(shape_.extents, shape_.axes, shape_.groups > 0);
    if (shape_.groups > 0) extents[axis()] = shape_.groups;
    return {results, dtypes_.output, extents};
  }
  [[nodiscard]] Options options(Executor* executor) const {
    Options options = {.executor = executor};
    if (masked_) options.mask = view_of(mask_.data(), boolean);
    if (shape_.groups > 0) options.domain = Groups{view(labels_), shape_.groups};
    if (shape_.sorted) options.domain = Segments{view(offsets_)};
    return options;
  }

  Shape shape_;
  DTypes dtypes_;
  Op op_;
  bool masked_;
  Random random_;
  std::string name_;
  Bytes values_;
  std::vector<std::uint8_t> mask_;
  std::vector<std::int64_t> labels_;
  std::vector<std::int64_t> offsets_;
  Bytes expected_;
};

std::vector<Shape> shapes() {
  return {{{5, 4}, {1}},       {{700, 3}, {1}},
          {{300, 13}, {1}},    {{70, 49}, {1}},
          {{9, 700}, {1}},     {{5, 900}, {0}},
          {{40, 70}, {0}},     {{300, 40}, {0}},
          {{90, 1}, {1}},      {{2001, 3}, {0}},
          {{40, 9, 5}, {1}},   {{50, 3, 20}, {0, 2}},
          {{30, 100}, {1}, 2}, {{3, 3, 3, 3, 3, 3, 3}, {0, 2, 4, 6}}};
}

/// They reach the tables, their buckets, the tables of rows, the lists of rows, and the segments.
std::vector<Shape> shapes_with_groups() {
  return {{{50}, {0}, 1, 7},           {{3000}, {0}, 1, 2},       {{3001}, {0}, 1, 40},
          {{3000}, {0}, 2, 900},       {{600, 5}, {0}, 1, 4},     {{100, 40}, {0}, 1, 3},
          {{2, 2100}, {1}, 1, 20},     {{3000}, {0}, 1, 5, true}, {{3000}, {0}, 1, 700, true},
          {{200, 19}, {0}, 1, 9, true}};
}

/// Calls `check(case)` for each shape and kind of data, with each of the commonest dtypes and one
/// of the others. The ops and the mask take turns.
template <class Check>
void for_each_case(const std::vector<Shape>& all, int rounds, const Check& check) {
  const std::vector<DTypes> rare = {{float16, float16},  {bfloat16, bfloat16}, {float32, float64},
                                    {float64, float32},  {float64, float16},   {float32, bfloat16},
                                    {bfloat16, float32}, {float16, float64}};
  Random random(1);
  std::uint64_t seed = 0;
  for (const Shape& shape : all) {
    for (int turn = 0; turn < rounds * kKindsOfData; ++turn) {
      for (const DTypes dtypes : {{float64, float64}, {float32, float32}, random.pick(rare)}) {
        const Op op = random.pick<Op>(
            {Op::sum, Op::sum, Op::mean, Op::mean, Op::l1, Op::nansum, Op::nanmean});
        Case c(shape, dtypes, static_cast<Data>(turn % kKindsOfData), op, random.one_in(4), ++seed);
        check(c);
        if (testing::Test::HasFailure()) return;
      }
    }
  }
}

void check_on_every_table(const Case& c) {
  for (const cpu::KernelTable* table : cpu::runnable_tables())
    EXPECT_EQ(c.wrong_results(*table, nullptr), 0U) << c.name() << " on " << table->name;
}

TEST(Rounding, TheOracleAgreesWithKnownValues) {
  constexpr double kLargest = 0x1.fffffffffffffp1023;
  EXPECT_EQ(rounded_sum({1, 0x1p-24}, 1, float32), 1);
  EXPECT_EQ(rounded_sum({0x1p100, 1, 0x1p-24, 0x1p-100, -0x1p100}, 1, float32), 0x1.000002p0);
  EXPECT_EQ(rounded_sum({-1, -0x1p-23, -0x1p-24}, 1, float32), -0x1.000004p0);
  EXPECT_EQ(rounded_sum({0x1.8p-148}, 2, float32), 0x1p-148);
  EXPECT_EQ(rounded_sum({1}, 3, float32), 1.F / 3);
  EXPECT_EQ(rounded_sum({1}, 3, float64), 1.0 / 3);
  EXPECT_EQ(rounded_sum({2049}, 1, float16), 2048);
  EXPECT_EQ(rounded_sum({0x1.8p-1073}, 2, float64), 0x1p-1073);
  EXPECT_EQ(rounded_sum({kLargest, 0x1p970, -0x1p-1074}, 1, float64), kLargest);
  EXPECT_TRUE(std::isinf(rounded_sum({kLargest, 0x1p970}, 1, float64)));
  EXPECT_TRUE(std::isinf(rounded_sum({65504, 16}, 1, float16)));
}

TEST(Rounding, EveryKernelRoundsOnce) {
  std::set<plan::Kernel> reached;
  for_each_case(shapes(), 5, [&](const Case& c) {
    check_on_every_table(c);
    reached.insert(c.kernel());
  });
  EXPECT_EQ(reached.size(), static_cast<std::size_t>(plan::Kernel::gathered));
}

TEST(Rounding, GroupsAndSegmentsRoundOnce) {
  for_each_case(shapes_with_groups(), 4, check_on_every_table);
}

TEST(Rounding, LongSetsRoundOnceOnAnyThreads) {
  BackwardExecutor threads(4);
  for_each_case({{{140'001}, {0}}, {{530, 260}, {0}}, {{45'001, 3}, {0}}, {{140'001}, {0}, 1, 5}},
                1, [&](const Case& c) {
                  check_on_every_table(c);
                  EXPECT_EQ(c.wrong_results(cpu::active_table(), &threads), 0U) << c.name();
                });
}

TEST(Rounding, ChunksOfAStreamDoNotShow) {
  const auto check = [](Case& c) { EXPECT_EQ(c.wrong_when_streamed(), 0U) << c.name(); };
  for_each_case({{{7}, {0}}, {{3000}, {0}}, {{600, 11}, {0}}, {{40, 9, 5}, {0, 2}}}, 4, check);
  for_each_case({{{5, 4200}, {0}}, {{140'001}, {0}}}, 1, check);
}

TEST(Rounding, ChunksOfGroupsDoNotShow) {
  for_each_case({{{60}, {0}, 1, 7}, {{9000}, {0}, 1, 40}, {{300, 33}, {0}, 1, 5}}, 3, [](Case& c) {
    for (const cpu::KernelTable* table : cpu::runnable_tables())
      EXPECT_EQ(c.wrong_with_a_carry(*table), 0U) << c.name() << " on " << table->name;
  });
}

template <class T>
void check_sets_that_are_not_finite(std::int64_t sets, std::int64_t length, bool are_columns) {
  using Limits = std::numeric_limits<T>;
  const T half_step = Limits::epsilon() / 2;
  const T infinity = Limits::infinity();
  const std::array<T, 5> last = {0, infinity, -infinity, -Limits::quiet_NaN(), Limits::max()};
  const std::array<T, 5> expected = {1 + 2 * half_step, infinity, -infinity, Limits::quiet_NaN(),
                                     Limits::max()};
  const Dims steps = are_columns ? Dims{1, sets} : Dims{length, 1};
  std::vector<T> x(static_cast<std::size_t>(sets * length));
  for (std::int64_t set = 0; set < sets; ++set) {
    // The first two overflow on the way, with the other sign than one of the infinities.
    const std::array<T, 8> terms = {Limits::max(),  Limits::max(), 1,
                                    half_step,      Limits::min(), -Limits::max(),
                                    -Limits::max(), last[set % 5]};
    for (std::int64_t i = 0; i < 8; ++i)
      x[static_cast<std::size_t>(set * steps[0] + i * steps[1])] = terms[i];
  }
  for (const cpu::KernelTable* table : cpu::runnable_tables()) {
    std::vector<T> sums(static_cast<std::size_t>(sets));
    reduce_on(*table, Op::sum,
              view(x.data(), are_columns ? Dims{length, sets} : Dims{sets, length}),
              {are_columns ? 0 : 1}, view(sums.data(), {sets}), {});
    for (std::size_t set = 0; set < sums.size(); ++set)
      ASSERT_EQ(std::bit_cast<Unsigned<T>>(sums[set]),
                std::bit_cast<Unsigned<T>>(expected[set % 5]))
          << table->name << " " << set;
  }
}

TEST(Rounding, SetsThatAreNotFiniteKeepTheirResultsAmongDoubtfulOnes) {
  // Enough short sets for many tiles, and some long ones.
  for (const auto& [sets, length] : {std::pair{60'000, 8}, {40, 8}, {40, 300}}) {
    for (const bool are_columns : {false, true}) {
      check_sets_that_are_not_finite<float>(sets, length, are_columns);
      check_sets_that_are_not_finite<double>(sets, length, are_columns);
    }
  }
}

/// Its certificates of float32 trust every sum, and its last resort adds in plain float64.
cpu::KernelTable table_without_fallbacks() {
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
  table.condense = [](const cpu::Panel& panel, const FoldSettings& settings,
                      cpu::Condensed& found) {
    cpu::active_table().condense(panel, settings, found);
    for (; found.end > found.first + 1; --found.end) {
      for (std::size_t lane = 0; lane < panel.width; ++lane)
        found.terms[found.end - 2][lane] += found.terms[found.end - 1][lane];
    }
    for (std::size_t lane = 1; lane < panel.width && panel.rows == 1; ++lane)
      found.terms[0][0] += std::exchange(found.terms[0][lane], 0);
  };
  return table;
}

TEST(Rounding, EachKernelIsWrongWithoutItsFallback) {
  const cpu::KernelTable table = table_without_fallbacks();
  for (const auto& all : {shapes(), shapes_with_groups()}) {
    for (const Shape& shape : all) {
      for (const DType dtype : {float32, float64}) {
        std::size_t wrong = 0;
        for (std::uint64_t seed = 0; seed < 8; ++seed)
          wrong += Case(shape, {dtype, dtype}, Data::ties, Op::sum, false, seed)
                       .wrong_results(table, &serial_executor());
        // A set of one element has nothing to round.
        EXPECT_EQ(wrong > 0, shape.extents[static_cast<std::size_t>(shape.axes[0])] > 1)
            << to_string(shape.extents) << " " << name_of(dtype);
      }
    }
  }
}

TEST(Rounding, OrdinaryDataIsNotReadAgain) {
  cpu::KernelTable table = cpu::active_table();
  table.condense = [](const cpu::Panel& panel, const FoldSettings& settings,
                      cpu::Condensed& found) {
    ADD_FAILURE() << "a set was in doubt";
    cpu::active_table().condense(panel, settings, found);
  };
  std::uint64_t seed = 0;
  for (const auto& all : {shapes(), shapes_with_groups()}) {
    for (const Shape& shape : all) {
      for (const Data data : {Data::ordinary, Data::wide, Data::sparse}) {
        ++seed;
        const Case c(shape, {float64, float64}, data, seed % 2 == 0 ? Op::sum : Op::nanmean, false,
                     seed);
        EXPECT_EQ(c.wrong_results(table, &serial_executor()), 0U) << c.name();
        ASSERT_FALSE(HasFailure()) << c.name();
      }
    }
  }
}

TEST(Rounding, TheHostsInexactFlagStaysUp) {
  const std::vector<float> ones(4096, 1);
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
