// Every route of selection, on every instruction set. The oracle is a sort.

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "api/prepared_call.hpp"
#include "cpu/select/key_reader.hpp"
#include "reference/reference.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();

/// Each set's values, from a tensor's values in row-major order.
std::vector<std::vector<Real>> by_set(const std::vector<Real>& values, const Dims& shape,
                                      const Axes& axes) {
  const std::uint32_t reduced = axes.mask(shape.size());
  plan::Nest<1> places;
  std::int64_t sets = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const bool is_kept = (reduced >> axis & 1U) == 0;
    places.append(shape[axis], {is_kept ? sets : 0});
    if (is_kept) sets *= shape[axis];
  }
  std::vector<std::vector<Real>> all(static_cast<std::size_t>(sets));
  std::size_t next = 0;
  if (!values.empty())
    plan::for_each_index(places, 0, {}, [&](const plan::Offsets<1>& at) {
      all[static_cast<std::size_t>(at[0])].push_back(values[next++]);
    });
  return all;
}

/// `weights` are small integers, and 0 where the mask is false.
std::vector<Real> quantiles_by_sorting(const std::vector<Real>& values,
                                       const std::vector<Real>& weights, bool skips_nan,
                                       const Options& options, DType result) {
  std::vector<Real> sorted;
  std::vector<Real> results(options.q.size(), kNaN);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i]) && weights[i] > 0 && !skips_nan) return results;
    if (!std::isnan(values[i]))
      sorted.insert(sorted.end(), static_cast<std::size_t>(weights[i]), values[i]);
  }
  std::ranges::sort(sorted);
  for (std::size_t i = 0; i < results.size() && !sorted.empty(); ++i) {
    Position at = position_of(options.method, options.q[i], std::ssize(sorted));
    if (options.weight) {
      at.rank = std::max<std::int64_t>(at.rank - 2, 0);
      while (static_cast<double>(at.rank + 1) / static_cast<double>(sorted.size()) < options.q[i])
        ++at.rank;
    }
    const Real a = sorted[static_cast<std::size_t>(at.rank)];
    const Real b = at.fraction > 0 ? sorted[static_cast<std::size_t>(at.rank) + 1] : a;
    results[i] = !is_float(result) ? a
                 : !std::isfinite(a + b)
                     ? a + b
                     : exactly_interpolated(a, b, at.fraction, result != DType::float64);
  }
  return results;
}

bool are_the_same(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.values(), b.values(), [](Real x, Real y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

/// Checks calls on every instruction set, and notes the routes that they take.
class Selecting : public testing::Test {
 protected:
  void check(Op op, const Tensor& input, const Axes& axes, const std::vector<Tensor>& expected,
             Options options, Random& random) {
    BackwardExecutor threads(random.one_in(2) ? 1 : 3);
    options.executor = &threads;
    const std::vector<std::byte> before = input.bytes();
    const Tensor first = random.laid_out(expected[0].view().dtype, expected[0].view().shape, true);
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      std::vector<Tensor> outputs;
      std::vector<MutableView> views;
      for (const Tensor& each : expected) {
        Dims strides = first.view().strides;
        for (std::int64_t& stride : strides)
          stride = stride * static_cast<std::int64_t>(size_of(each.view().dtype)) /
                   static_cast<std::int64_t>(size_of(first.view().dtype));
        outputs.emplace_back(each.view().dtype, each.view().shape, strides);
        outputs.back().mutable_view.byte_swapped = random.one_in(8);
        views.push_back(outputs.back().mutable_view);
      }
      api::evaluate_on(*table, op, input.view(), axes, views, options);
      const Call call(op, input.view(), axes, views, options);
      const cpu::Selector selector(call, *table);
      routes.insert(selector.schedule.route);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        ASSERT_TRUE(are_the_same(outputs[i], expected[i])) << selector.explain();
        ASSERT_TRUE(outputs[i].gaps_are_untouched());
      }
    }
    ASSERT_EQ(input.bytes(), before);
  }

  void check_quantiles(Op op, const Tensor& input, const Axes& axes, const Options& options,
                       DType result, Random& random) {
    const Dims shape = input.view().shape;
    std::vector<Real> weights(static_cast<std::size_t>(input.size()), 1);
    for (const std::optional<View>& factor : {options.mask, options.weight}) {
      if (factor)
        std::ranges::transform(weights, Tensor(*factor).values_in(shape), weights.begin(),
                               std::multiplies());
    }
    const auto sets = by_set(input.values(), shape, axes);
    const auto sets_weights = by_set(weights, shape, axes);
    Dims whole = {std::ssize(options.q)};
    for (const std::int64_t extent : result_shape(shape, axes, random.one_in(2)))
      whole.push_back(extent);
    const Tensor expected(result, whole);
    for (std::size_t set = 0; set < sets.size(); ++set) {
      const std::vector<Real> own = quantiles_by_sorting(sets[set], sets_weights[set],
                                                         op == Op::nanquantile, options, result);
      for (std::size_t q = 0; q < own.size(); ++q)
        expected.set(static_cast<std::int64_t>(q * sets.size() + set), own[q]);
    }
    check(op, input, axes, {expected}, options, random);
  }

  void check_top_k(const Tensor& input, std::int64_t axis, const Options& options, Random& random) {
    const Dims shape = describe_results(Op::top_k, input.view(), {axis}, options).shape;
    const std::vector expected = {Tensor(input.view().dtype, shape), Tensor(DType::int64, shape)};
    reference::top_k(input.view(), options.k, axis, expected[0].mutable_view,
                     expected[1].mutable_view, options);
    check(Op::top_k, input, {axis}, expected, options, random);
  }

  std::set<plan::Route> routes;
};

/// Reduced axes of about `length` elements in all, among kept ones of about `sets`.
std::pair<Dims, Dims> random_shape(Random& random, std::int64_t length, std::int64_t sets,
                                   bool one_axis) {
  std::vector<std::pair<std::int64_t, bool>> all;
  for (const bool is_reduced : {true, false}) {
    const std::int64_t total = is_reduced ? length : sets;
    const std::int64_t part = (is_reduced && one_axis) || !random.one_in(3)
                                  ? 1
                                  : 1 + random.below(std::min<std::int64_t>(total, 20) + 1);
    for (const std::int64_t extent : {plan::divide_up(total, part), part}) {
      all.insert(all.begin() + random.below(std::ssize(all) + 1), {extent, is_reduced});
      if (part == 1) break;
    }
  }
  Dims shape;
  Dims axes;
  for (const auto& [extent, is_reduced] : all) {
    if (is_reduced) axes.push_back(std::ssize(shape));
    shape.push_back(extent);
  }
  return {shape, axes};
}

/// Most cases are small. Each fortieth has sets too long to hold.
std::pair<std::int64_t, std::int64_t> random_size(Random& random, std::uint64_t seed) {
  if (seed % 40 == 0)
    return {17'000 + random.below(30'000), random.one_in(2) ? 1 : 2 + random.below(6)};
  const std::int64_t length =
      random.below(random.pick<std::int64_t>({6, 18, 40, 70, 300, 1100, 6000}));
  return {length, 1 + random.below(std::min<std::int64_t>(8000 / (length + 1) + 8, 600))};
}

Tensor random_mask(Random& random, const Dims& shape) {
  Tensor mask = random.laid_out(DType::boolean, random.narrowed(shape), false);
  const auto odds = random.pick<std::int64_t>({2, 10});
  for (std::int64_t i = 0; i < mask.size(); ++i) mask.set(i, random.one_in(odds) ? 0 : 1);
  return mask;
}

std::vector<double> random_q(Random& random, std::int64_t count) {
  std::vector<double> q;
  while (std::ssize(q) < count)
    q.push_back(
        random.pick<double>({0, 0.25, 0.5, 0.5, 0.999, 1, static_cast<double>(random.unit()),
                             static_cast<double>(random.unit())}));
  return q;
}

TEST_F(Selecting, QuantilesAgreeWithSorting) {
  for (std::uint64_t seed = 0; seed < 900 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto [length, sets] = random_size(random, seed);
    const auto [shape, axes] = random_shape(random, length, sets, false);
    const DType dtype = random.pick(random.one_in(2) ? every_dtype() : float_dtypes());
    const Tensor input = random.laid_out(dtype, shape, false);
    random.one_in(3) ? random.fill_tamely(input) : random.fill(input);
    Options options = {
        .q = random_q(random, random.pick<std::int64_t>({1, 1, 2, 3, 12})),
        .method = static_cast<QuantileMethod>(random.one_in(2) ? 0 : random.below(13))};
    const Tensor mask = random_mask(random, shape);
    if (random.one_in(3)) options.mask = mask.view();
    const Tensor weights =
        random.laid_out(random.pick<DType>({DType::uint8, DType::float32, DType::float64}),
                        random.narrowed(shape), false);
    if (random.one_in(5)) {
      for (std::int64_t i = 0; i < weights.size(); ++i)
        weights.set(i, static_cast<Real>(1 + random.below(3)));
      options.weight = weights.view();
      options.method = QuantileMethod::inverted_cdf;
    }
    const bool keeps_dtype =
        picks_an_element(options.method) && (is_float(dtype) || (!options.mask && length > 0));
    const DType result = random.one_in(4) ? random.pick(float_dtypes())
                         : keeps_dtype    ? dtype
                                          : result_dtype(Op::median, dtype);
    check_quantiles(random.one_in(3) ? Op::quantile : Op::nanquantile, input, axes, options, result,
                    random);
  }
  using enum plan::Route;
  EXPECT_TRUE(std::ranges::includes(routes, std::set{nothing, networks, partitions, bands}));
}

TEST_F(Selecting, NetworksSortEveryLength) {
  Random random(1);
  for (std::int64_t length = 1; length <= 1024 && !HasFailure(); length += length < 70 ? 1 : 53) {
    const Tensor input(length % 2 == 0 ? DType::float32 : DType::float64, {length, 16});
    random.fill_tamely(input);
    Options options = {.method = QuantileMethod::nearest};
    for (std::int64_t rank = 0; rank < length; ++rank)
      options.q.push_back(static_cast<double>(rank) / static_cast<double>(length));
    check_quantiles(Op::quantile, input, {0}, options, input.view().dtype, random);
  }
}

TEST_F(Selecting, ManyQuantilesOrWeightsOfLongSetsAreFoundByDigits) {
  for (std::uint64_t seed = 0; seed < 10 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DType dtype = std::array{DType::float32, DType::int64, DType::float64, DType::bfloat16,
                                   DType::uint32}[seed % 5];
    const bool is_weighted = seed % 2 == 1;
    const Dims shape = {is_weighted ? 60'000 : seed < 5 ? 400'000 : 100'000, seed < 5 ? 1 : 4};
    const Tensor input(dtype, shape);
    seed % 3 == 0 ? random.fill_tamely(input) : random.fill(input);
    const Tensor weights = Tensor::of(DType::float32, {shape[0], 1}, {1, 0, 2, 3, 1});
    const Tensor mask = Tensor::of(DType::boolean, {shape[0], 1}, {1, 1, 0});
    Options options = {
        .q = random_q(random, 30),
        .method = is_weighted ? QuantileMethod::inverted_cdf : QuantileMethod::linear};
    if (is_weighted) options.weight = weights.view();
    if (seed % 4 < 2) options.mask = mask.view();
    routes.clear();
    check_quantiles(Op::nanquantile, input, {0}, options, DType::float64, random);
    EXPECT_EQ(routes, std::set{plan::Route::digits});
  }
}

TEST_F(Selecting, AMisleadingSampleChangesNoResult) {
  Random random(2);
  const Tensor input(DType::float32, {60'000});
  const Tensor value(DType::float32, {1});
  const auto mislead = [&](const Call& call, const auto& value_of_sample) {
    for (std::int64_t i = 0; i < input.size(); ++i) input.set(i, random.unit());
    const std::int64_t samples = cpu::Selector(call, cpu::active_table()).schedule.samples;
    ASSERT_GT(samples, 0);
    for (std::int64_t i = 0; i < samples; ++i)
      input.set(cpu::place_of_sample(i, 60'000 / static_cast<double>(samples)),
                value_of_sample(static_cast<Real>(i)));
  };
  const Options median = {.q = {0.5}};
  const Call call(Op::quantile, input.view(), {0}, value.mutable_view, median);
  // The first band misses, and the second overflows.
  mislead(call, [](Real i) { return 5 + i; });
  check_quantiles(Op::quantile, input, {0}, median, DType::float32, random);
  mislead(call, [](Real i) { return std::fmod(i, 2) == 0 ? -i : i; });
  check_quantiles(Op::quantile, input, {0}, median, DType::float32, random);
  // Only a k too large for the piles of a chunk takes a sample.
  const Tensor values(DType::float32, {1000});
  const Tensor indices(DType::int64, {1000});
  mislead(
      Call(Op::top_k, input.view(), {0}, {values.mutable_view, indices.mutable_view}, {.k = 1000}),
      [](Real i) { return 5 + i; });
  check_top_k(input, 0, {.k = 1000}, random);
}

TEST_F(Selecting, TopKAgreesWithAStableSort) {
  for (std::uint64_t seed = 0; seed < 700 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    auto [length, sets] = random_size(random, seed);
    if (seed % 100 == 1) std::tie(length, sets) = std::pair(600, 520);
    if (seed % 100 == 2) std::tie(length, sets) = std::pair(150'000, 1);
    const auto [shape, axes] = random_shape(random, length, sets, true);
    const Tensor input = random.laid_out(random.pick(every_dtype()), shape, false);
    random.one_in(4) ? random.fill_tamely(input) : random.fill(input);
    const Tensor mask = random_mask(random, shape);
    Options options = {.smallest = random.one_in(2), .sorted = !random.one_in(4)};
    std::int64_t most = length;
    if (random.one_in(4)) {
      options.mask = mask.view();
      for (const std::vector<Real>& set : by_set(mask.values_in(shape), shape, axes))
        most = std::min<std::int64_t>(most, std::ranges::count(set, 1));
    }
    options.k = std::min(
        most, random.one_in(8) ? most : random.below(random.pick<std::int64_t>({9, 9, 40, 400})));
    check_top_k(input, axes[0], options, random);
  }
  EXPECT_TRUE(routes.contains(plan::Route::insertion) && routes.contains(plan::Route::threshold));
}

}  // namespace
}  // namespace tenfold::test
