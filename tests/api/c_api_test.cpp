#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "tenfold/tenfold.h"
#include "tenfold/tenfold.hpp"

namespace {

tenfold_view view_of(void* data, tenfold_dtype dtype, const std::vector<int64_t>& shape) {
  tenfold_view view = TENFOLD_VIEW_INIT;
  view.data = data;
  view.dtype = dtype;
  view.rank = static_cast<int32_t>(shape.size());
  view.shape = shape.data();
  return view;
}

struct CApi : testing::Test {
  std::array<float, 6> data = {1, 5, 5, 4, 2, 0};
  std::array<float, 2> result = {};
  std::vector<int64_t> shape = {2, 3};
  std::vector<int64_t> rows = {2};
  tenfold_view input = view_of(data.data(), TENFOLD_DTYPE_FLOAT32, shape);
  tenfold_view output = view_of(result.data(), TENFOLD_DTYPE_FLOAT32, rows);
  tenfold_options options = TENFOLD_OPTIONS_INIT;
  int64_t axis = -1;
};

TEST_F(CApi, DescribesTheOutputsOfACallThatMarksItsMissingResults) {
  std::array<bool, 6> kept = {false, true, true, false, false, false};
  const tenfold_view mask = view_of(kept.data(), TENFOLD_DTYPE_BOOL, shape);
  options.mask = &mask;
  options.marks_missing = 1;
  const tenfold_op op = TENFOLD_OP_FIRST;
  tenfold_call call = {sizeof call, &op, 1, &input, nullptr, &axis, 1, nullptr, 0, &options};
  tenfold_results results = TENFOLD_RESULTS_INIT;
  ASSERT_EQ(tenfold_describe_results(&call, 0, &results), TENFOLD_OK);
  EXPECT_EQ(std::vector(results.shape, results.shape + results.rank), rows);
  EXPECT_EQ(std::vector(results.dtypes, results.dtypes + results.count),
            (std::vector<tenfold_dtype>{TENFOLD_DTYPE_FLOAT32, TENFOLD_DTYPE_BOOL}));

  std::array<bool, 2> is_missing = {};
  const tenfold_view marks = view_of(is_missing.data(), TENFOLD_DTYPE_BOOL, rows);
  const std::array<const tenfold_view*, 2> outputs = {&output, &marks};
  call.outputs = outputs.data();
  call.output_count = outputs.size();
  ASSERT_EQ(tenfold_evaluate(&call, nullptr), TENFOLD_OK);
  EXPECT_EQ(result[0], 5);
  EXPECT_EQ(is_missing, (std::array{false, true}));
}

TEST_F(CApi, TakesTicksAGivenMeanAndTheOptionsOfKurtosis) {
  std::array<int64_t, 6> ticks = {-3, INT64_MIN, 0, 1, 2, 4};
  std::array<int64_t, 2> means = {};
  const tenfold_view dates = view_of(ticks.data(), TENFOLD_DTYPE_INT64, shape);
  const tenfold_view mean_dates = view_of(means.data(), TENFOLD_DTYPE_INT64, rows);
  options.ticks = TENFOLD_TICKS_DATES;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_NANMEAN, &dates, &axis, 1, &mean_dates, &options),
            TENFOLD_OK);
  EXPECT_EQ(means, (std::array<int64_t, 2>{-2, 2}));

  float centre = 2;
  const tenfold_view mean = view_of(&centre, TENFOLD_DTYPE_FLOAT32, {});
  options = TENFOLD_OPTIONS_INIT;
  options.mean = &mean;
  options.correction = 1;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_VAR, &input, &axis, 1, &output, &options), TENFOLD_OK);
  EXPECT_EQ(result, (std::array{9.5F, 4.0F}));

  options = TENFOLD_OPTIONS_INIT;
  options.pearson = 1;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_KURTOSIS, &input, &axis, 1, &output, &options), TENFOLD_OK);
  EXPECT_EQ(result, (std::array{1.5F, 1.5F}));
}

TEST_F(CApi, AccumulatesAWeightedMeanWithItsWeights) {
  tenfold_accumulator* stream = nullptr;
  ASSERT_EQ(tenfold_accumulator_create(TENFOLD_OP_AVERAGE, &input, &axis, 1, TENFOLD_DTYPE_FLOAT32,
                                       nullptr, &stream),
            TENFOLD_OK);
  EXPECT_EQ(tenfold_accumulator_update(stream, &input, nullptr, nullptr),
            TENFOLD_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(tenfold_accumulator_update_two(stream, &input, &input, nullptr, nullptr), TENFOLD_OK);
  std::array<float, 2> weights = {};
  const tenfold_view totals = view_of(weights.data(), TENFOLD_DTYPE_FLOAT32, rows);
  EXPECT_EQ(tenfold_accumulator_result(stream, &output, &totals, nullptr), TENFOLD_OK);
  tenfold_accumulator_destroy(stream);
  EXPECT_EQ(result, (std::array{51.0F / 11, 20.0F / 6}));
  EXPECT_EQ(weights, (std::array{11.0F, 6.0F}));
}

TEST_F(CApi, HasHistogramsDeviationsAndTwoSeries) {
  std::array<double, 3> numbers = {0, 2, 5};
  const std::vector<int64_t> three = {3};
  const tenfold_view series = view_of(numbers.data(), TENFOLD_DTYPE_FLOAT64, three);
  std::array<double, 2> covariances = {};
  const tenfold_view wide = view_of(covariances.data(), TENFOLD_DTYPE_FLOAT64, rows);
  options.correction = 2;
  ASSERT_EQ(tenfold_reduce_two(TENFOLD_OP_COVARIANCE, &input, &series, &axis, 1, &wide, &options),
            TENFOLD_OK);
  EXPECT_DOUBLE_EQ(covariances[0], 28.0 / 3);
  EXPECT_DOUBLE_EQ(covariances[1], -10);

  const double scale = 4;
  options.correction = 0;
  options.scale = &scale;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_MEDIAN_ABS_DEVIATION, &input, &axis, 1, &output, &options),
            TENFOLD_OK);
  EXPECT_EQ(result, (std::array{0.0F, 0.5F}));

  std::array<int64_t, 4> counts = {};
  const std::vector<int64_t> by_bins = {2, 2};
  const tenfold_view counted = view_of(counts.data(), TENFOLD_DTYPE_INT64, by_bins);
  options.scale = nullptr;
  options.edges = &series;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_HISTOGRAM, &input, &axis, 1, &counted, &options), TENFOLD_OK);
  EXPECT_EQ(counts, (std::array<int64_t, 4>{1, 2, 1, 2}));
}

TEST_F(CApi, AnIntegerWrapsOnlyOnRequest) {
  std::array<int8_t, 2> terms = {100, 100};
  int8_t total = 0;
  input = view_of(terms.data(), TENFOLD_DTYPE_INT8, rows);
  output = view_of(&total, TENFOLD_DTYPE_INT8, {});
  EXPECT_EQ(tenfold_reduce(TENFOLD_OP_SUM, &input, &axis, 1, &output, &options),
            TENFOLD_ERROR_OVERFLOW);
  options.wrap = 1;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_SUM, &input, &axis, 1, &output, &options), TENFOLD_OK);
  EXPECT_EQ(total, 200 - 256);
}

TEST_F(CApi, ReducesWithOptions) {
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_SUM, &input, &axis, 1, &output, nullptr), TENFOLD_OK);
  EXPECT_EQ(result, (std::array<float, 2>{11, 6}));

  const float floor = 4.5;
  options.initial = &floor;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_MAX, &input, &axis, 1, &output, &options), TENFOLD_OK);
  EXPECT_EQ(result, (std::array<float, 2>{5, 4.5}));

  int64_t index = -1;
  const tenfold_view scalar = view_of(&index, TENFOLD_DTYPE_INT64, {});
  options = TENFOLD_OPTIONS_INIT;
  options.last = 1;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_ARGMAX, &input, nullptr, TENFOLD_ALL_AXES, &scalar, &options),
            TENFOLD_OK);
  EXPECT_EQ(index, 2);
}

TEST_F(CApi, MasksAndPairs) {
  std::array<uint8_t, 3> bools = {1, 1, 0};
  const std::vector<int64_t> columns = {3};
  const tenfold_view mask = view_of(bools.data(), TENFOLD_DTYPE_BOOL, columns);
  std::array<float, 2> variances = {};
  const tenfold_view second = view_of(variances.data(), TENFOLD_DTYPE_FLOAT32, rows);
  options.mask = &mask;
  options.correction = 1;
  ASSERT_EQ(
      tenfold_reduce_to_pair(TENFOLD_OP_MEAN_VAR, &input, &axis, 1, &output, &second, &options),
      TENFOLD_OK);
  EXPECT_EQ(result, (std::array<float, 2>{3, 3}));
  EXPECT_EQ(variances, (std::array<float, 2>{8, 2}));
  EXPECT_EQ(tenfold_reduce(TENFOLD_OP_MEAN_VAR, &input, &axis, 1, &output, nullptr),
            TENFOLD_ERROR_INVALID_ARGUMENT);

  tenfold_plan* plan = nullptr;
  ASSERT_EQ(tenfold_plan_create(TENFOLD_OP_VAR, &input, &axis, 1, &output, &options, &plan),
            TENFOLD_OK);
  EXPECT_EQ(tenfold_plan_execute(plan, data.data(), result.data()), TENFOLD_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(tenfold_plan_execute_masked(plan, data.data(), bools.data(), result.data()),
            TENFOLD_OK);
  EXPECT_EQ(result, variances);
  tenfold_plan_destroy(plan);
}

TEST_F(CApi, TwoOperandsAndNormalizations) {
  ASSERT_EQ(tenfold_reduce_two(TENFOLD_OP_VECDOT, &input, &input, &axis, 1, &output, nullptr),
            TENFOLD_OK);
  EXPECT_EQ(result, (std::array<float, 2>{51, 20}));
  data = {3, 4, 0, 0, 0, 2};
  const double eps = 4;
  options.eps = &eps;
  ASSERT_EQ(tenfold_normalize(TENFOLD_OP_L2_NORMALIZE, &input, &axis, 1, &input, &options),
            TENFOLD_OK);
  EXPECT_EQ(data, (std::array<float, 6>{0.6F, 0.8F, 0, 0, 0, 0.5F}));
  EXPECT_EQ(tenfold_normalize(TENFOLD_OP_SUM, &input, &axis, 1, &input, nullptr),
            TENFOLD_ERROR_INVALID_ARGUMENT);
}

TEST_F(CApi, AnAccumulatorIsStoredAndMerged) {
  tenfold_view whole = TENFOLD_VIEW_INIT;
  tenfold_accumulator* first = nullptr;
  ASSERT_EQ(tenfold_accumulator_create(TENFOLD_OP_SUM, &whole, &axis, 1, TENFOLD_DTYPE_FLOAT32,
                                       nullptr, &first),
            TENFOLD_OK);
  ASSERT_EQ(tenfold_accumulator_update(first, &input, nullptr, nullptr), TENFOLD_OK);
  size_t size = 0;
  ASSERT_EQ(tenfold_accumulator_to_bytes(first, nullptr, 0, &size), TENFOLD_OK);
  std::string stored(size, 0);
  ASSERT_EQ(tenfold_accumulator_to_bytes(first, stored.data(), size, &size), TENFOLD_OK);
  tenfold_accumulator* second = nullptr;
  EXPECT_EQ(tenfold_accumulator_from_bytes(stored.data(), size - 1, &second),
            TENFOLD_ERROR_BAD_FILE);
  ASSERT_EQ(tenfold_accumulator_from_bytes(stored.data(), size, &second), TENFOLD_OK);
  EXPECT_EQ(tenfold_accumulator_merge(second, first), TENFOLD_OK);
  std::array<int64_t, 2> extents = {};
  int32_t rank = 0;
  int32_t complete = 0;
  tenfold_dtype dtype = TENFOLD_DTYPE_BOOL;
  EXPECT_EQ(tenfold_accumulator_result_shape(second, 1, extents.data(), &rank), TENFOLD_OK);
  EXPECT_EQ(tenfold_accumulator_result_dtype(second, &dtype), TENFOLD_OK);
  EXPECT_EQ(tenfold_accumulator_result(second, &output, nullptr, &complete), TENFOLD_OK);
  EXPECT_EQ(std::tuple(rank, extents[0], extents[1], dtype, complete),
            std::tuple(2, 2, 1, TENFOLD_DTYPE_FLOAT32, 1));

  EXPECT_EQ(result, (std::array<float, 2>{22, 12}));
  tenfold_accumulator_destroy(first);
  tenfold_accumulator_destroy(second);
}

TEST_F(CApi, AnAccumulatorKeepsToItsDtype) {
  tenfold_view whole = TENFOLD_VIEW_INIT;
  whole.dtype = TENFOLD_DTYPE_INT32;
  tenfold_accumulator* sums = nullptr;
  ASSERT_EQ(tenfold_accumulator_create(TENFOLD_OP_SUM, &whole, &axis, 1, TENFOLD_DTYPE_INT64,
                                       nullptr, &sums),
            TENFOLD_OK);
  EXPECT_EQ(tenfold_accumulator_update(sums, &input, nullptr, nullptr),
            TENFOLD_ERROR_INVALID_ARGUMENT);
  EXPECT_STREQ(tenfold_last_error(), "the accumulator is for chunks of int32, not float32");
  tenfold_accumulator_destroy(sums);
}

TEST_F(CApi, TheDtypesOfTwoOperandsCombine) {
  tenfold_dtype dtype = TENFOLD_DTYPE_BOOL;
  EXPECT_EQ(tenfold_result_dtype_two(TENFOLD_OP_VECDOT, TENFOLD_DTYPE_INT32, TENFOLD_DTYPE_FLOAT32,
                                     &dtype),
            TENFOLD_OK);
  EXPECT_EQ(dtype, TENFOLD_DTYPE_FLOAT64);
}

TEST_F(CApi, ReportsFailuresByStatusAndMessage) {
  axis = 2;
  EXPECT_EQ(tenfold_reduce(TENFOLD_OP_SUM, &input, &axis, 1, &output, nullptr),
            TENFOLD_ERROR_AXIS_OUT_OF_RANGE);
  EXPECT_STREQ(tenfold_last_error(), "axis 2 is out of bounds for array of dimension 2");
  axis = 1;
  EXPECT_EQ(tenfold_reduce(99, &input, &axis, 1, &output, nullptr), TENFOLD_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(tenfold_reduce(TENFOLD_OP_SUM, nullptr, &axis, 1, &output, nullptr),
            TENFOLD_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(tenfold_reduce(TENFOLD_OP_SUM, &input, nullptr, 1, &output, nullptr),
            TENFOLD_ERROR_INVALID_ARGUMENT);
  input.dtype = -1;
  EXPECT_EQ(tenfold_reduce(TENFOLD_OP_SUM, &input, &axis, 1, &output, nullptr),
            TENFOLD_ERROR_UNSUPPORTED_DTYPE);
  EXPECT_EQ(tenfold_set_num_threads(-1), TENFOLD_ERROR_INVALID_ARGUMENT);
}

TEST_F(CApi, AStructOfAnotherReleaseIsRefused) {
  for (const size_t size : {size_t{0}, sizeof options - 16, sizeof options + 8}) {
    options.size = size;
    EXPECT_EQ(tenfold_reduce(TENFOLD_OP_SUM, &input, &axis, 1, &output, &options),
              TENFOLD_ERROR_INVALID_ARGUMENT);
    EXPECT_TRUE(std::string_view(tenfold_last_error()).ends_with(tenfold_version()));
  }
}

TEST_F(CApi, APlanRunsOnTheHostsExecutor) {
  std::vector<float> ones(2'000'000, 1);
  shape[1] = 1'000'000;
  size_t tasks = 0;
  tenfold_executor executor = TENFOLD_EXECUTOR_INIT;
  executor.self = &tasks;
  executor.concurrency = 4;
  executor.run = [](void* self, size_t count, tenfold_task task, void* context) {
    *static_cast<size_t*>(self) += count;
    for (size_t i = 0; i < count; ++i) task(context, i);
  };
  options.executor = &executor;
  tenfold_plan* plan = nullptr;
  ASSERT_EQ(tenfold_plan_create(TENFOLD_OP_L2, &input, &axis, 1, &output, &options, &plan),
            TENFOLD_OK);
  executor.run = nullptr;
  EXPECT_EQ(tenfold_plan_execute(plan, ones.data(), result.data()), TENFOLD_OK);
  EXPECT_EQ(result, (std::array<float, 2>{1000, 1000}));
  EXPECT_GT(tasks, 1U);
  EXPECT_TRUE(std::string(tenfold_plan_explain(plan)).starts_with("l2 of float32[2, 1000000]"));
  tenfold_plan_destroy(plan);
}

TEST_F(CApi, APlanHoldsAnyCall) {
  const std::array<float, 6> weights = {1, 0, 1, 0, 0, 2};
  const tenfold_op op = TENFOLD_OP_NANAVERAGE;
  const tenfold_view* view = &output;
  tenfold_call call = TENFOLD_CALL_INIT;
  call.ops = &op;
  call.op_count = call.output_count = 1;
  call.first = call.second = &input;
  call.axes = &axis;
  call.axis_count = 1;
  call.outputs = &view;
  tenfold_plan* plan = nullptr;
  ASSERT_EQ(tenfold_plan_create_call(&call, &plan), TENFOLD_OK);

  const std::array<float, 6> values = {2, 100, 4, 5, 6, NAN};
  tenfold_inputs inputs = TENFOLD_INPUTS_INIT;
  inputs.first = values.data();
  void* address = result.data();
  uint32_t too_few = 0;
  EXPECT_EQ(tenfold_plan_run(plan, &inputs, &address, &too_few), TENFOLD_ERROR_INVALID_ARGUMENT);
  inputs.second = weights.data();
  ASSERT_EQ(tenfold_plan_run(plan, &inputs, &address, &too_few), TENFOLD_OK);
  EXPECT_TRUE(result[0] == 3 && std::isnan(result[1]) && too_few == 1);
  tenfold_plan_destroy(plan);
}

TEST_F(CApi, Summarizes) {
  const std::array<float, 6> values = {2, -9, 4, 5, 6, NAN};
  input.data = values.data();
  std::array<int64_t, 2> counts = {};
  tenfold_view second = output;
  second.data = counts.data();
  second.dtype = TENFOLD_DTYPE_INT64;
  const std::array<tenfold_op, 2> ops = {TENFOLD_OP_NANPROD, TENFOLD_OP_COUNT};
  const std::array<const tenfold_view*, 2> views = {&output, &second};
  ASSERT_EQ(tenfold_summarize(ops.data(), 2, &input, &axis, 1, views.data(), 2, nullptr),
            TENFOLD_OK);
  EXPECT_EQ(result, (std::array<float, 2>{-72, 30}));
  EXPECT_EQ(counts, (std::array<int64_t, 2>{3, 2}));
  EXPECT_EQ(tenfold_summarize(ops.data(), 2, &input, &axis, 1, views.data(), 1, nullptr),
            TENFOLD_ERROR_INVALID_ARGUMENT);
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_LINF, &input, &axis, 1, &output, nullptr), TENFOLD_OK);
  EXPECT_EQ(result[0], 9);
}

TEST_F(CApi, DescribesResults) {
  tenfold_dtype dtype = -1;
  ASSERT_EQ(tenfold_result_dtype(TENFOLD_OP_SUM, TENFOLD_DTYPE_UINT8, &dtype), TENFOLD_OK);
  EXPECT_EQ(dtype, TENFOLD_DTYPE_UINT64);
  std::array<int64_t, 2> kept = {};
  int32_t rank = -1;
  ASSERT_EQ(tenfold_result_shape(&input, &axis, 1, 1, kept.data(), &rank), TENFOLD_OK);
  EXPECT_EQ(rank, 2);
  EXPECT_EQ(kept, (std::array<int64_t, 2>{2, 1}));
  size_t size = 0;
  ASSERT_EQ(tenfold_dtype_size(TENFOLD_DTYPE_BFLOAT16, &size), TENFOLD_OK);
  EXPECT_EQ(size, 2U);
  const char* name = nullptr;
  ASSERT_EQ(tenfold_instruction_set(&name), TENFOLD_OK);
  EXPECT_EQ(name, tenfold::instruction_set());
  EXPECT_EQ(tenfold_version(), tenfold::version());
}

TEST(CApiCodes, MatchTheCppEnums) {
  const auto op = [](tenfold_op code) {
    return std::string(name_of(static_cast<tenfold::Op>(code))) + " ";
  };
  std::string names;
  for (const tenfold_op code : {TENFOLD_OP_SUM, TENFOLD_OP_MEAN, TENFOLD_OP_PROD, TENFOLD_OP_MIN,
                                TENFOLD_OP_MAX, TENFOLD_OP_L1, TENFOLD_OP_L2, TENFOLD_OP_SUM_SQUARE,
                                TENFOLD_OP_LOG_SUM, TENFOLD_OP_LOGSUMEXP, TENFOLD_OP_ALL,
                                TENFOLD_OP_ANY, TENFOLD_OP_ARGMIN, TENFOLD_OP_ARGMAX}) {
    names += op(code);
  }
  EXPECT_EQ(names,
            "sum mean prod min max l1 l2 sum_square log_sum logsumexp all any argmin argmax ");
  names.clear();
  for (const tenfold_dtype code :
       {TENFOLD_DTYPE_BOOL, TENFOLD_DTYPE_INT8, TENFOLD_DTYPE_INT16, TENFOLD_DTYPE_INT32,
        TENFOLD_DTYPE_INT64, TENFOLD_DTYPE_UINT8, TENFOLD_DTYPE_UINT16, TENFOLD_DTYPE_UINT32,
        TENFOLD_DTYPE_UINT64, TENFOLD_DTYPE_FLOAT16, TENFOLD_DTYPE_BFLOAT16, TENFOLD_DTYPE_FLOAT32,
        TENFOLD_DTYPE_FLOAT64}) {
    names.append(name_of(static_cast<tenfold::DType>(code))).append(" ");
  }
  EXPECT_EQ(
      names,
      "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 ");
}

}  // namespace
