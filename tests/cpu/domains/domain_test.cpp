// Every domain on every instruction set. The oracle is the plain reduction of each set.

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numeric>

#include "api/prepared_call.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

constexpr Real kFill = 1;

struct Extents {
  std::int64_t length;
  std::int64_t series;
};

struct Kind {
  SetKind sets;
  bool has_keys = false;
  bool is_within_groups = false;
};

/// A random call. Its tensors have the shape [outer, named..., inner], in any layout.
class DomainCase {
 public:
  DomainCase(std::uint64_t seed, Kind kind, Op op, Extents most)
      : random_(seed),
        kind_(kind.sets),
        has_keys_(kind.has_keys),
        row_(row_of(op)),
        input_(random_input(most)) {
    random_.one_in(3) ? random_.fill_tamely(input_) : random_.fill(input_);
    const DType dtype = input_.view().dtype;
    // The sums of narrow integers always fit, so those take the loops that check.
    options_.wrap = size_of(dtype) > 2 || row_.accumulator == AccumulatorKind::product;
    if (random_.one_in(3)) {
      const auto odds = random_.pick<std::int64_t>({2, 30});
      options_.mask = beside(mask_, DType::boolean, [&] { return random_.one_in(odds) ? 0 : 1; });
    }
    if (row_.options.has(Option::q)) {
      options_.q = {static_cast<double>(random_.unit()), random_.pick<double>({0, 0.5, 1})};
      options_.method = static_cast<QuantileMethod>(random_.below(13));
    }
    if (operands_of(row_) == 2 ||
        (options_.method == QuantileMethod::inverted_cdf && kind_ != SetKind::windows)) {
      const View weights =
          beside(weights_, random_.pick<DType>({DType::uint8, DType::float32, DType::float64}),
                 [&] { return 1 + random_.below(9); });
      if (selects(row_)) options_.weight = weights;
    }
    if (row_.options.has(Option::correction)) options_.correction = random_.pick<double>({0, 1});
    options_.last = row_.result == ResultRule::index && random_.one_in(2);
    const bool decays = kind_ == SetKind::decays;
    if (row_.options.has(Option::initial) && !decays && random_.one_in(4))
      options_.initial = std::int64_t{1};
    result_ = selects(row_) ? selected_dtype(op, dtype, options_.method) : result_dtype(op, dtype);
    if (lets_caller_choose_dtype(row_) && random_.one_in(4)) result_ = random_.pick(float_dtypes());
    if (decays && !is_float(result_)) result_ = DType::float64;
    options_.unbiased = row_.options.has(Option::unbiased) && random_.one_in(2);
    options_.pearson = row_.options.has(Option::pearson) && random_.one_in(2);
    const bool has_no_value_for_nothing =
        selects(row_) || (row_.result == ResultRule::input && !row_.is_extreme);
    if (random_.one_in(3) ||
        (!is_float(result_) && (kind_ == SetKind::windows || kind_ == SetKind::boxes ||
                                kind.is_within_groups || has_no_value_for_nothing)))
      options_.fill_value = static_cast<double>(kFill);
    add_domain();
    if (!kind.is_within_groups) return;
    const std::int64_t groups = random_size();
    options_.within =
        Within{labels_from(draw(length_, -1, groups, random_.one_in(3)), {length_}), groups};
    if (auto* prefixes = std::get_if<Prefixes>(&options_.domain)) {
      prefixes->include_initial = false;
      // An empty prefix is not filled, so an integer needs an element to be the first of.
      if (row_.order_matters && !gives_index(row_) && !is_float(result_)) {
        mask_.reset();
        options_.mask.reset();
      }
    }
  }

  void check() {
    const Series series(input_.view().shape, axes_, options_);
    std::vector operands = {input_.view()};
    if (weights_ && !selects(row_)) operands.push_back(weights_->view());
    const Tensor output =
        random_.laid_out(result_, describe_results(row_.op, operands, axes_, options_).shape, true);
    const std::vector<std::byte> before = input_.bytes();
    values_ = input_.values();
    if (mask_) kept_ = mask_->values_in(input_.view().shape);
    if (weights_) weight_values_ = weights_->values_in(input_.view().shape);

    std::vector<std::byte> first_bits;
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const auto run = [&](int threads) {
        BackwardExecutor executor(threads);
        Options own = options_;
        own.executor = &executor;
        api::evaluate_on(*table, row_.op, operands, axes_, output.mutable_view, own);
        return output.bytes();
      };
      SCOPED_TRACE(
          api::PreparedCall(row_.op, operands, axes_, output.mutable_view, options_, *table)
              .explain());
      const std::vector<std::byte> bits = run(1);
      ASSERT_TRUE(output.gaps_are_untouched());
      // A decay is no plain reduction. tests/python/functions/test_decays.py checks its values.
      if (kind_ != SetKind::decays) {
        ASSERT_NO_FATAL_FAILURE(check_some_sets(series, output));
      }
      ASSERT_TRUE(run(3) == bits);
      if (std::string_view(table->name) == "baseline") continue;
      if (first_bits.empty()) first_bits = bits;
      ASSERT_TRUE(bits == first_bits);
    }
    ASSERT_TRUE(input_.bytes() == before);
  }

 private:
  Tensor random_input(Extents most) {
    length_ = random_.one_in(4) ? random_.below(most.length + 1)
                                : most.length - random_.below(most.length / 4 + 1);
    outer_ =
        1 + random_.below(random_.one_in(2) ? most.series : std::min<std::int64_t>(most.series, 2));
    inner_ = 1 + random_.below(most.series / outer_);
    Dims shape = {outer_, length_, inner_};
    if (kind_ == SetKind::boxes || kind_ == SetKind::blocks ||
        (kind_ == SetKind::groups && random_.one_in(3))) {
      const std::int64_t part = 1 + random_.below(40);
      shape = {outer_, plan::divide_up(length_, part), part, inner_};
      length_ = shape[1] * part;
      axes_ = {1, 2};
    }
    const DType dtype = random_.pick(
        random_.one_in(3) ? every_dtype() : std::vector{DType::float32, DType::float64});
    return random_.laid_out(dtype, shape, false);
  }

  template <class Draw>
  View beside(std::optional<Tensor>& tensor, DType dtype, const Draw& draw) {
    tensor = random_.laid_out(dtype, random_.narrowed(input_.view().shape), false);
    for (std::int64_t i = 0, size = tensor->size(); i < size; ++i) tensor->set(i, draw());
    return tensor->view();
  }

  View labels_from(const std::vector<std::int64_t>& values, const Dims& shape) {
    labels_ = random_.laid_out(random_.pick<DType>({DType::int32, DType::int64}), shape, true);
    for (std::int64_t i = 0; const std::int64_t value : values) labels_->set(i++, value);
    numbers_ = values;
    std::map<std::int64_t, std::int64_t> counts;
    for (const std::int64_t value : values) ranks_.push_back(counts[value]++);
    return labels_->view();
  }

  /// From 1 to a little over the length, with as many small ones as large.
  std::int64_t random_size() {
    return std::llround(
        std::pow(static_cast<double>(length_) * 1.25 + 2, static_cast<double>(random_.unit())));
  }

  std::vector<std::int64_t> draw(std::int64_t count, std::int64_t lowest, std::int64_t end,
                                 bool sorted) {
    std::vector<std::int64_t> drawn(static_cast<std::size_t>(count));
    for (std::int64_t& each : drawn) each = lowest + random_.below(end - lowest);
    if (sorted) std::ranges::sort(drawn);
    return drawn;
  }

  View random_keys() {
    key_values_ = draw(length_, 0, length_ + 1, true);
    keys_ = random_.laid_out(random_.pick<DType>({DType::uint32, DType::float64}), {length_}, true);
    for (std::int64_t i = 0; const std::int64_t value : key_values_) keys_->set(i++, value);
    return keys_->view();
  }

  void add_domain() {
    const std::int64_t size = random_size();
    // An integer has no first element of nothing.
    const std::int64_t fewest =
        row_.order_matters && !gives_index(row_) && !is_float(result_) ? 1 : 0;
    switch (kind_) {
      case SetKind::bins:
      case SetKind::whole:
        break;
      case SetKind::groups: {
        const Dims whole = input_.view().shape;
        const Dims named = std::span(whole).subspan(1, whole.size() - 2);
        options_.domain =
            Groups{labels_from(draw(length_, -1, size, random_.one_in(3)), named), size};
        return;
      }
      case SetKind::segments:
        options_.domain = Segments{labels_from(draw(size + 1, 0, length_ + 1, true), {size + 1})};
        return;
      case SetKind::boxes:
        sizes_ = {1 + size / 20, 1 + random_.below(9)};
        options_.domain =
            Boxes{sizes_, random_.pick<std::int64_t>({fewest, 1, sizes_[1]}), random_.one_in(2)};
        return;
      case SetKind::blocks:
        sizes_ = {1 + size / 20, 1 + random_.below(9)};
        options_.domain = Blocks{sizes_, random_.pick<Boundary>({Boundary::trim, Boundary::pad})};
        return;
      case SetKind::decays: {
        Decay decay = {.adjust = row_.result == ResultRule::wide_integer || random_.one_in(2),
                       .ignore_na = random_.one_in(2)};
        if (has_keys_) decay.keys = random_keys();
        (has_keys_ ? decay.halflife : decay.alpha) = 1 / static_cast<double>(size);
        options_.domain = decay;
        return;
      }
      case SetKind::windows:
        if (has_keys_) {
          options_.domain = WindowsByKey{random_keys(), size, static_cast<Closed>(random_.below(4)),
                                         fewest + random_.below(3), random_.one_in(2)};
          return;
        }
        options_.domain =
            Windows{size, std::clamp(random_.pick<std::int64_t>({0, 1, 2, size}), fewest, size),
                    random_.one_in(2)};
        return;
      case SetKind::prefixes:
        options_.domain = Prefixes{random_.one_in(2), random_.one_in(3)};
    }
  }

  /// A place's number within its own group.
  [[nodiscard]] std::int64_t rank_of(std::int64_t place) const {
    if (!options_.within) return place;
    return ranks_[static_cast<std::size_t>(place)];
  }

  [[nodiscard]] bool is_member(std::int64_t place, std::int64_t set) const {
    const auto number = [&](std::int64_t i) { return numbers_[static_cast<std::size_t>(i)]; };
    if (kind_ == SetKind::groups) return number(place) == set;
    if (kind_ == SetKind::segments) return place >= number(set) && place < number(set + 1);
    if (options_.within && number(place) != number(set)) return false;
    const auto holds = [](std::int64_t own, std::int64_t at, std::int64_t size, bool center) {
      const std::int64_t first = at - (center ? size / 2 : size - 1);
      return own >= first && own < first + size;
    };
    if (const auto* windows = std::get_if<Windows>(&options_.domain))
      return holds(rank_of(place), rank_of(set), windows->size, windows->center);
    const std::int64_t width = input_.view().shape[2];
    if (const auto* boxes = std::get_if<Boxes>(&options_.domain)) {
      return holds(place / width, set / width, sizes_[0], boxes->center) &&
             holds(place % width, set % width, sizes_[1], boxes->center);
    }
    if (const auto* blocks = std::get_if<Blocks>(&options_.domain)) {
      const std::int64_t across =
          (width + (blocks->boundary == Boundary::pad ? sizes_[1] - 1 : 0)) / sizes_[1];
      return place / width / sizes_[0] == set / across && place % width / sizes_[1] == set % across;
    }
    if (const auto* windows = std::get_if<WindowsByKey>(&options_.domain)) {
      const auto key = [&](std::int64_t i) { return key_values_[static_cast<std::size_t>(i)]; };
      const auto is_open = [&](Closed end) {
        return windows->closed != end && windows->closed != Closed::both ? 1 : 0;
      };
      const std::int64_t back = (key(set) - key(place)) * (windows->center ? 2 : 1);
      const std::int64_t reach = std::get<std::int64_t>(windows->width);
      return back <= reach - is_open(Closed::left) && (windows->center || place <= set) &&
             -back <= (windows->center ? reach : 0) - is_open(Closed::right);
    }
    const auto prefixes = std::get<Prefixes>(options_.domain);
    return prefixes.reverse ? place >= set : place < set + (prefixes.include_initial ? 0 : 1);
  }

  void check_some_sets(const Series& series, const Tensor& output) {
    const std::int64_t all = series.sets * outer_ * inner_;
    const std::int64_t count = std::min<std::int64_t>(all, length_ > 3000 ? 3 : 16);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t index = all == count ? i : i == 0 ? all - 1 : random_.below(all);
      std::vector<Real> got;
      for (std::int64_t at = index; at < output.size(); at += all) got.push_back(output.get(at));
      ASSERT_TRUE(
          is_right(index / inner_ / series.sets, index / inner_ % series.sets, index % inner_, got))
          << "result " << index << " is " << got[0];
    }
  }

  testing::AssertionResult is_right(std::int64_t outer, std::int64_t set, std::int64_t inner,
                                    const std::vector<Real>& got) const {
    std::vector<Real> elements;
    std::vector<Real> weights;
    std::vector<Real> places;
    for (std::int64_t place = 0; place < length_; ++place) {
      const auto at = static_cast<std::size_t>((outer * length_ + place) * inner_ + inner);
      const bool is_skipped = row_.elements == Elements::not_nan && std::isnan(values_[at]);
      if (!is_member(place, set) || is_skipped || (mask_ && kept_[at] == 0)) continue;
      elements.push_back(values_[at]);
      weights.push_back(weights_ ? weight_values_[at] : 1);
      places.push_back(place);
    }
    std::int64_t least = options_.fill_value && !options_.within ? 1 : 0;
    if (const auto* windows = std::get_if<Windows>(&options_.domain))
      least = windows->min_count.value_or(0);
    if (const auto* boxes = std::get_if<Boxes>(&options_.domain))
      least = boxes->min_count.value_or(0);
    if (const auto* windows = std::get_if<WindowsByKey>(&options_.domain))
      least = windows->min_count;
    if (options_.within && numbers_[static_cast<std::size_t>(set)] < 0) least = length_ + 1;
    const auto all_are = [&](const std::vector<Real>& wanted) {
      return testing::AssertionResult(std::ranges::equal(
                 got, wanted,
                 [](Real a, Real b) { return a == b || (std::isnan(a) && std::isnan(b)); }))
             << "not " << wanted[0];
    };
    if (std::ssize(elements) < least)
      return all_are(std::vector(got.size(), options_.fill_value ? kFill : std::nanl("")));
    if (operands_of(row_) == 2) return is_weighted_mean(got[0], elements, weights);

    const Tensor own = Tensor::of(input_.view().dtype, {std::ssize(elements)}, elements);
    Options plain = {.last = options_.last,
                     .initial = options_.initial,
                     .correction = options_.correction,
                     .q = options_.q,
                     .method = options_.method,
                     .wrap = options_.wrap,
                     .unbiased = options_.unbiased,
                     .pearson = options_.pearson};
    const Tensor own_weights = Tensor::of(DType::float64, own.view().shape, weights);
    if (options_.weight) plain.weight = own_weights.view();
    if (row_.result == ResultRule::index) {
      if (elements.empty()) return all_are({-1});
      return all_are(
          {places[static_cast<std::size_t>(reduced(row_.op, own.view(), {0}, plain).get(0))]});
    }
    if (!selects(row_))
      return Expected(row_.op, own.view(), {0}, result_, plain)
          .met_by(Tensor::of(result_, {}, got));
    const Tensor wanted(result_, {std::ssize(got)});
    evaluate(row_.op, own.view(), {0}, wanted.mutable_view, plain);
    return all_are(wanted.values());
  }

  [[nodiscard]] testing::AssertionResult is_weighted_mean(Real got,
                                                          const std::vector<Real>& elements,
                                                          const std::vector<Real>& weights) const {
    const Real total = std::reduce(weights.begin(), weights.end());
    Real mean = 0;
    Real magnitudes = 0;
    for (std::size_t i = 0; i < elements.size(); ++i) {
      mean += elements[i] * weights[i];
      magnitudes += std::abs(elements[i]) * weights[i];
    }
    mean /= total;
    return testing::AssertionResult(
               is_close(got, mean, 0x1p-49L * (magnitudes / total + 2 * std::abs(mean)), result_))
           << "not " << mean;
  }

  Random random_;
  SetKind kind_;
  bool has_keys_;
  const OpRow& row_;
  std::int64_t outer_ = 1;
  std::int64_t length_ = 0;
  std::int64_t inner_ = 1;
  Axes axes_ = {1};
  Tensor input_;
  std::optional<Tensor> mask_;
  std::optional<Tensor> weights_;
  std::optional<Tensor> labels_;
  std::optional<Tensor> keys_;
  Dims sizes_;
  Options options_;
  DType result_ = DType::float64;
  /// The labels or offsets; and the elements, mask and weights in row-major order.
  std::vector<std::int64_t> numbers_;
  std::vector<std::int64_t> ranks_;
  std::vector<std::int64_t> key_values_;
  std::vector<Real> values_;
  std::vector<Real> kept_;
  std::vector<Real> weight_values_;
};

class Domains : public testing::TestWithParam<Kind> {
 protected:
  static void check_each_op(std::uint64_t first_seed, int rounds, Extents most) {
    const SetKind kind = GetParam().sets;
    std::vector<Op> ops = every_op();
    if (row_of(Op::median).domains.has(kind))
      ops.insert(ops.end(), {Op::median, Op::nanmedian, Op::quantile, Op::nanquantile});
    if (kind == SetKind::groups || kind == SetKind::segments)
      ops.insert(ops.end(), {Op::average, Op::nanaverage});
    if (kind == SetKind::decays)
      ops = {Op::sum, Op::nansum, Op::mean,       Op::nanmean,
             Op::var, Op::nanstd, Op::covariance, Op::nancorrelation};
    std::uint64_t seed = first_seed + 100'000 * static_cast<std::uint64_t>(kind);
    for (int round = 0; round < rounds; ++round) {
      for (const Op op : ops) {
        SCOPED_TRACE(testing::Message() << "seed " << ++seed);
        ASSERT_NO_FATAL_FAILURE(DomainCase(seed, GetParam(), op, most).check());
      }
    }
  }
};

TEST_P(Domains, TinySeries) { check_each_op(0, 10, {6, 5}); }
TEST_P(Domains, ManyShortSeries) { check_each_op(10'000, 4, {40, 70}); }
TEST_P(Domains, SomeLongerSeries) { check_each_op(20'000, 3, {600, 24}); }
TEST_P(Domains, FewLongSeries) { check_each_op(30'000, 1, {20'000, 3}); }

TEST_P(Domains, SeriesThatAreCutIntoParts) {
  std::uint64_t seed = 40'000;
  for (const Op op : {Op::sum, Op::nanvar, Op::argmax, Op::nanmedian}) {
    if (!row_of(op).domains.has(GetParam().sets)) continue;
    for (const Extents most : {Extents{200'000, 1}, Extents{20'000, 16}}) {
      SCOPED_TRACE(testing::Message() << "seed " << ++seed);
      ASSERT_NO_FATAL_FAILURE(DomainCase(seed, GetParam(), op, most).check());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Domains,
    testing::Values(Kind{SetKind::groups}, Kind{SetKind::segments}, Kind{SetKind::windows},
                    Kind{SetKind::prefixes}, Kind{SetKind::windows, true}, Kind{SetKind::boxes},
                    Kind{SetKind::blocks}, Kind{SetKind::decays}, Kind{SetKind::decays, true, true},
                    Kind{SetKind::windows, false, true}, Kind{SetKind::windows, true, true},
                    Kind{SetKind::prefixes, false, true}),
    [](const auto& each) {
      return std::string(name_of(each.param.sets)) + (each.param.has_keys ? "ByKey" : "") +
             (each.param.is_within_groups ? "WithinGroups" : "");
    });

}  // namespace
}  // namespace tenfold::test
