// An 8-bit float counts as the float32 of the same value: for every op, domain and layout.

#include <gtest/gtest.h>

#include <cmath>

#include "api/prepared_call.hpp"
#include "cpu/instruction_sets.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

constexpr std::array kFloat8 = {DType::float8_e4m3fn, DType::float8_e5m2};

/// From the formats' definitions, with none of the library's code.
Real value_of(std::int64_t code, DType dtype) {
  const bool is_e5m2 = dtype == DType::float8_e5m2;
  const int steps = is_e5m2 ? 4 : 8;
  const auto exponent = static_cast<int>(code % 128 / steps);
  const auto fraction = static_cast<Real>(code % steps) / static_cast<Real>(steps);
  Real size = std::ldexp(fraction + (exponent > 0 ? 1 : 0), std::max(exponent, 1));
  size = std::ldexp(size, is_e5m2 ? -15 : -7);
  if (is_e5m2 && exponent == 31) size = std::numeric_limits<Real>::infinity();
  if (code % 128 > (is_e5m2 ? 124 : 126)) size = std::numeric_limits<Real>::quiet_NaN();
  return code < 128 ? size : -size;
}

/// Random elements in a random layout, and the same values as dense float32.
struct Twins {
  Twins(Random& random, const Dims& shape)
      : dtype(kFloat8[random.one_in(2) ? 1 : 0]),
        codes(random.laid_out(DType::uint8, shape, false)),
        wide(DType::float32, shape) {
    const std::int64_t magnitudes = random.one_in(3) ? 128 : 72;
    for (std::int64_t i = 0; i < codes.size(); ++i)
      codes.set(i, static_cast<Real>(random.below(magnitudes) + 128 * random.below(2)));
    for (std::int64_t i = 0; i < codes.size(); ++i)
      wide.set(i, value_of(static_cast<std::int64_t>(codes.get(i)), dtype));
  }

  [[nodiscard]] View narrow() const {
    View view = codes.view();
    view.dtype = dtype;
    return view;
  }

  DType dtype;
  Tensor codes;
  Tensor wide;
};

Dims random_shape(Random& random) {
  return random.pick<Dims>({{1, 1}, {7, 3}, {3, 70}, {300, 5}, {33, 65}, {2, 9000}});
}

/// Makes a call with 8-bit operands on every instruction set, and compares it with float32's.
void expect_alike(Op op, const std::vector<Twins>& operands, const Axes& axes, const Dims& shape,
                  const Options& options) {
  const OpRow& row = row_of(op);
  const auto results = [&](const cpu::KernelTable& table, bool is_narrow) {
    std::vector<View> views;
    views.reserve(operands.size());
    for (const Twins& each : operands)
      views.push_back(is_narrow ? each.narrow() : each.wide.view());
    const DType dtype = result_dtype(op, views[0].dtype);
    const Tensor first(dtype, shape);
    const Tensor second(second_dtype(row, dtype), shape);
    const std::array outputs = {first.mutable_view, second.mutable_view};
    api::evaluate_on(table, op, views, axes, std::span(outputs).first(row.results), options);
    return (row.results == 2 ? second : first).values_in(shape);
  };
  const std::vector<Real> expected = results(cpu::active_table(), false);
  for (const cpu::KernelTable* table : cpu::runnable_tables()) {
    const std::vector<Real> found = results(*table, true);
    for (std::size_t i = 0; i < found.size(); ++i) {
      // The two layouts may round differently on the way.
      const Real allowed = selects(row) ? 0 : 0x1p-18L * (1 + std::abs(expected[i]));
      ASSERT_TRUE(is_close(found[i], expected[i], allowed, DType::float32))
          << row.name << " on " << table->name << ": " << found[i] << " for " << expected[i];
    }
  }
}

TEST(Float8, EveryCodeHasItsValue) {
  const Tensor codes(DType::uint8, {256});
  for (std::int64_t i = 0; i < 256; ++i) codes.set(i, static_cast<Real>(i));
  for (const DType dtype : kFloat8) {
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const Tensor wide =
          reduced_on(*table, Op::max, {codes.view().data, dtype, {256}}, Axes::none());
      ASSERT_EQ(wide.view().dtype, DType::float32);
      for (std::int64_t i = 0; i < 256; ++i) {
        const Real value = value_of(i, dtype);
        EXPECT_TRUE(std::isnan(value) ? std::isnan(wide.get(i)) : wide.get(i) == value) << i;
      }
    }
  }
}

TEST(Float8, FoldsKeepTheBoundsOfFloat32) {
  Random random(1);
  for (int round = 0; round < 600; ++round) {
    const Op op = random.pick(every_op());
    const Twins x(random, random_shape(random));
    const Axes axes = random.pick<Axes>({Axes{0}, Axes{1}, Axes::all()});
    // These throw for a set of NaN alone.
    if (op == Op::nanargmin || op == Op::nanargmax) continue;
    const Expected expected(op, x.wide.view(), axes, result_dtype(op, DType::float32));
    for (const cpu::KernelTable* table : cpu::runnable_tables())
      ASSERT_TRUE(expected.met_by(reduced_on(*table, op, x.narrow(), axes))) << round;
  }
}

TEST(Float8, TheOtherCallsOverAxesGiveWhatFloat32Does) {
  Random random(2);
  for (int round = 0; round < 12; ++round) {
    for (const Op op : {Op::median, Op::nanmedian, Op::top_k, Op::softmax, Op::layer_norm,
                        Op::vecdot, Op::squared_distance, Op::mean_var, Op::max_argmax}) {
      const Dims shape = random_shape(random);
      const Axes axes = {random.below(2)};
      std::vector<Twins> operands = {{random, shape}};
      if (operands_of(row_of(op)) == 2) operands.emplace_back(random, shape);
      const bool keeps_shape = row_of(op).epilogue != Epilogue::none;
      expect_alike(op, operands, axes, keeps_shape ? shape : result_shape(shape, axes, true),
                   {.k = op == Op::top_k ? 1 : 0});
    }
  }
}

/// A long set is read where it lies, and not through the buffer that widens a short one.
TEST(Float8, SetsOfEveryLengthGiveWhatFloat32Does) {
  Random random(4);
  for (const Dims& shape : {Dims{32769, 1}, Dims{20011, 3}, Dims{140000, 1}}) {
    const std::vector<Twins> x = {{random, shape}};
    for (const Op op :
         {Op::softmax, Op::log_softmax, Op::layer_norm, Op::rms_norm, Op::l2_normalize})
      expect_alike(op, x, {0}, shape, {});
    const Dims one_set = result_shape(shape, {0}, true);
    const Tensor offsets = Tensor::of(DType::int64, {2}, {0, static_cast<Real>(shape[0])});
    expect_alike(Op::top_k, x, {0}, one_set, {.k = 1});
    expect_alike(Op::nanmedian, x, {0}, one_set, {});
    expect_alike(Op::nanmedian, x, {0}, one_set, {.domain = Segments{offsets.view()}});
  }
}

TEST(Float8, DomainsGiveWhatFloat32Does) {
  Random random(3);
  for (int round = 0; round < 6; ++round) {
    for (const Op op : {Op::nansum, Op::max, Op::argmin, Op::std, Op::nanmedian}) {
      const Dims shape = random_shape(random);
      const std::int64_t axis = random.below(2);
      const std::vector<Twins> x = {{random, shape}};
      expect_alike(op, x, {axis}, shape, {.domain = Windows{4, 1}, .fill_value = 0.0});
      if (op != Op::nanmedian) expect_alike(op, x, {axis}, shape, {.domain = Prefixes{}});
      Dims grouped = shape;
      const std::int64_t length = std::exchange(grouped[static_cast<std::size_t>(axis)], 3);
      const Tensor labels = Tensor::of(DType::int32, {length}, {0, 2, 1, 2, -1});
      expect_alike(op, x, {axis}, grouped, {.domain = Groups{labels.view(), 3}});
    }
  }
}

TEST(Float8, AnInitialValueKeepsThePrecisionOfFloat32) {
  const std::array<std::uint8_t, 2> codes = {0x00, 0x7B};
  for (const DType dtype : kFloat8) {
    const Tensor found = reduced(Op::max, {codes.data(), dtype, {2, 1}}, {1}, {.initial = 0.1});
    EXPECT_EQ(found.values(), (std::vector<Real>{0.1F, value_of(0x7B, dtype)}));
  }
}

TEST(Float8, NoResultHasOne) {
  std::uint8_t code = 0;
  const float value = 1;
  for (const DType dtype : kFloat8) {
    for (const Op op : {Op::sum, Op::max, Op::median, Op::softmax}) {
      const MutableView output = {&code, dtype, {1}};
      EXPECT_THROW(evaluate(op, View{&value, DType::float32, {1}}, {0}, output), Error);
      EXPECT_THROW(evaluate(op, View{&value, dtype, {1}}, {0}, output), Error);
    }
  }
}

}  // namespace
}  // namespace tenfold::test
