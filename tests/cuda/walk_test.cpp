// Walks whole launch grids on the host, with the code that the kernels run.

#include <gtest/gtest.h>

#include <set>

#include "cuda/cases.hpp"
#include "cuda/dispatch.hpp"
#include "cuda/program.hpp"

namespace tenfold::test {
namespace {

using cuda::Job;
using cuda::kBlockThreads;

template <class Accumulator, class T, bool kAcross>
void walk(const Job& job) {
  using Thread = cuda::Worker<Accumulator, T, kAcross>;
  const cuda::Launch& launch = job.launch;
  ASSERT_EQ(launch.lanes * launch.width, kBlockThreads);
  // Backward, since blocks may run in any order.
  for (std::int64_t block = launch.tiles * launch.slices; block-- > 0;) {
    typename Accumulator::State states[kBlockThreads][Thread::kStates];
    for (int thread = 0; thread < kBlockThreads; ++thread)
      Thread::gather(job, {launch, block, thread}, states[thread]);
    for (int item = 0; item < Thread::kStates; ++item) {
      for (int gap = 1; gap < launch.lanes; gap *= 2) {
        const int distance = distance_of(launch, gap);
        for (int thread = 0; thread < kBlockThreads; ++thread) {
          if (!cuda::receives(cuda::Seat(launch, block, thread).lane, gap)) continue;
          // A shuffle reaches only within its warp or its block.
          const int reach = distance < cuda::kWarpThreads ? cuda::kWarpThreads : kBlockThreads;
          if (thread % reach + distance >= reach)
            throw std::logic_error("a shuffle is out of reach");
          Accumulator::merge(job.parameters, states[thread][item], states[thread + distance][item]);
        }
      }
      for (int thread = 0; thread < kBlockThreads; ++thread)
        cuda::deliver<Accumulator>(job, {launch, block, thread}, item, Thread::kStates,
                                   states[thread][item]);
    }
  }
}

template <class Accumulator, class T>
void walk_all(const cuda::Program& program, const void* input, void* output) {
  const cuda::Stages stages = program.stages_for(input, output);
  const Tensor scratch(DType::uint8, {static_cast<std::int64_t>(stages.scratch_bytes)}, {},
                       Guard::before);
  if (program.call.space.set_count == 0) return;
  const cuda::Jobs jobs = program.jobs(stages, input, output, scratch.mutable_view.data);
  (stages.first.across ? walk<Accumulator, T, true> : walk<Accumulator, T, false>)(jobs.first);
  if (jobs.second) walk<Accumulator, cuda::Partial<Accumulator>, false>(*jobs.second);
}

void walk_reduction(Op op, const View& input, const Axes& axes, const MutableView& output,
                    const Options& options) {
  const cuda::Program program(Call(op, on_cuda(input), axes, on_cuda(output), options));
  cuda::visit_accumulator(program.call, [&]<class Accumulator, class T>() {
    walk_all<Accumulator, T>(program, input.data, output.data);
  });
}

TEST(CudaWalk, TinyTensors) { check_random_cases(&walk_reduction, 10000, 60); }
TEST(CudaWalk, SmallTensors) { check_random_cases(&walk_reduction, 4000, 2500); }
TEST(CudaWalk, TensorsOfSeveralBlocks) { check_random_cases(&walk_reduction, 500, 40'000); }
TEST(CudaWalk, TensorsOfSeveralSlices) { check_random_cases(&walk_reduction, 60, 600'000); }
TEST(CudaWalk, NarrowColumns) { check_narrow_columns(&walk_reduction); }
TEST(CudaWalk, HardValues) { check_hard_values(&walk_reduction); }

/// Counts the reads of each index and the results, and sums a hash of the elements that each result
/// had.
struct Census {
  using State = std::uint64_t;
  using Run = State;
  static inline std::vector<int> reads;
  static inline std::int64_t results = 0;

  static State hash(std::uint64_t element, std::int64_t index) {
    return (element + 1) * 0x9E3779B97F4A7C15U * static_cast<std::uint64_t>(2 * index + 1) >> 7U;
  }
  static State start(const cuda::Parameters& /*p*/) { return 0; }
  static void absorb(const cuda::Parameters& /*p*/, State& state, std::uint64_t element,
                     std::int64_t index) {
    ++reads.at(static_cast<std::size_t>(index));
    state += hash(element, index);
  }
  static State close(const cuda::Parameters& /*p*/, Run run) { return run; }
  static void merge(const cuda::Parameters& /*p*/, State& state, const State& other) {
    state += other;
  }
  static std::uint64_t finish(const cuda::Parameters& /*p*/, const State& state) {
    ++results;
    return state >> 1U;
  }
};

/// Returns the first launch.
template <class Bits>
cuda::Launch take_census(const Tensor& input, const Axes& axes, Random& random) {
  const Dims& shape = input.mutable_view.shape;
  const Tensor output = random.laid_out(DType::int64, result_shape(shape, axes), true);
  cuda::Program program(
      Call(Op::argmax, on_cuda(input.view()), axes, on_cuda(output.mutable_view), {}));
  program.sizes = cuda::sizes_of<Census, Bits>();
  Census::reads.assign(static_cast<std::size_t>(program.call.space.set_size), 0);
  Census::results = 0;
  walk_all<Census, Bits>(program, input.view().data, output.mutable_view.data);

  std::vector<std::uint64_t> sums(static_cast<std::size_t>(output.size()));
  std::vector<std::int64_t> seen(sums.size());
  const std::vector<Real> elements = input.values();
  for (std::size_t i = 0; const std::size_t set : sets_of(shape, axes))
    sums[set] += Census::hash(static_cast<std::uint64_t>(elements[i++]), seen[set]++);
  std::vector<Real> expected(sums.size());
  std::ranges::transform(sums, expected.begin(), [](std::uint64_t sum) { return sum >> 1U; });
  EXPECT_EQ(output.values(), expected) << program.explain();
  EXPECT_EQ(std::ranges::count(Census::reads, output.size()), program.call.space.set_size)
      << program.explain();
  EXPECT_EQ(Census::results, output.size()) << program.explain();
  return program.stages_for(input.view().data, output.view().data).first;
}

TEST(CudaWalk, EachElementIsReadOnceAndEachOutputWrittenOnce) {
  std::set<std::tuple<bool, int>> teams;
  std::set<std::tuple<bool, bool, bool>> stagings;
  Random random(3);
  for (std::uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    const RandomCase c(seed, seed % 20 == 0 ? 300'000 : seed % 4 == 0 ? 20'000 : 900, {Op::argmax});
    const auto dtype =
        random.pick<DType>({DType::uint8, DType::uint16, DType::uint32, DType::uint64});
    const bool narrow = seed % 30 == 1;
    const Tensor input = narrow ? Tensor(dtype, {2, 4096 + random.below(9000), 3})
                                : random.laid_out(dtype, c.input.view().shape, false);
    for (std::int64_t i = 0, size = input.size(); i < size; ++i)
      input.set(i, static_cast<Real>(random.below(256)));
    const cuda::Launch launch = visit_dtype(dtype, [&]<class T>() {
      return take_census<Unsigned<T>>(input, narrow ? Axes{1} : c.axes, random);
    });
    teams.emplace(launch.across, launch.lanes);
    stagings.emplace(launch.across, launch.slices > 1, launch.abreast > 1);
  }
  EXPECT_EQ(teams.size(), 2 * 9);
  EXPECT_EQ(stagings.size(), 6);
}

TEST(CudaWalk, ACallThatMayNotWrapIsRefusedOrGivesWhatTheCpuDoes) {
  int refusals = 0;
  int results = 0;
  for (std::uint64_t seed = 0; seed < 12'000 && !HasFailure(); ++seed) {
    const RandomCase c(seed, 40, device_ops());
    if (!is_integer(c.result) || !lets_caller_choose_dtype(row_of(c.op))) continue;
    const Tensor output = c.output();
    try {
      walk_reduction(c.op, c.input.view(), c.axes, output.mutable_view, {});
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::unsupported_op) << error.what();
      ++refusals;
      continue;
    }
    ++results;
    const Tensor checked = c.output();
    EXPECT_NO_THROW(reduce(c.op, c.input.view(), c.axes, checked.mutable_view)) << c.describe();
    EXPECT_EQ(output.values(), checked.values()) << c.describe();
  }
  EXPECT_GT(std::min(refusals, results), 200);
}

TEST(CudaWalk, TheOutputMayBeTheInput) {
  const Tensor data = Tensor::of(DType::int64, {3000, 2}, {1, 2, 3, 4, 5, 6});
  walk_reduction(Op::sum, data.view(), {1}, {data.mutable_view.data, DType::int64, {3000}},
                 {.wrap = true});
  EXPECT_EQ(Tensor(View{data.view().data, DType::int64, {3000}}).values(),
            Tensor::of(DType::int64, {3000}, {3, 7, 11}).values());
}

TEST(CudaWalk, TheBitsDoNotDependOnTheAddress) {
  std::set<std::vector<std::byte>> results;
  for (const std::size_t misalignment : {0, 8, 3}) {
    const Tensor input(DType::float64, {3, 50'001}, {}, Guard::after, misalignment);
    Random(5).fill_tamely(input);
    const Tensor output(DType::float64, {3});
    walk_reduction(Op::prod, input.view(), {1}, output.mutable_view, {});
    results.insert(output.bytes());
  }
  EXPECT_EQ(results.size(), 1);
}

TEST(CudaPlan, HugeTensorsKeepEachRunShortAndTheScratchSmall) {
  for (const Dims& shape :
       {Dims{1LL << 36, 1}, Dims{1LL << 34, 3}, Dims{1 << 18, 1 << 18}, Dims{5, 1LL << 33}}) {
    for (const std::int64_t axis : {0, 1}) {
      const cuda::Program program(
          Call(Op::sum, on_cuda(View{nullptr, DType::float32, shape}), {axis},
               on_cuda(MutableView{nullptr, DType::float32, result_shape(shape, {axis})}), {}));
      const cuda::Stages stages(program.call, program.layout, program.sizes, false);
      const cuda::Launch& launch = stages.first;
      EXPECT_GE(launch.slices * launch.slice_length, launch.reduced.packs);
      EXPECT_LE(launch.slice_length / launch.lanes * (launch.across ? 1 : 4), 1 << 14);
      EXPECT_LT(stages.scratch_bytes, element_count(shape) / 100);
    }
  }
}

TEST(CudaPlan, SaysWhatItDoesAndWhatItLacks) {
  const View input = on_cuda(View{nullptr, DType::float32, {4'000'000, 3}});
  const MutableView output = {nullptr, DType::float32, {3}};
  EXPECT_NE(Plan(Op::mean, input, {0}, on_cuda(output)).explain().find("narrow columns"),
            std::string::npos);
  const auto refusal = [&](Op op, const MutableView& to) -> std::string {
    try {
      reduce(op, input, {0}, to);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(refusal(Op::nansum, on_cuda(output)), "nansum runs only on the CPU");
  EXPECT_EQ(refusal(Op::sum, output), "the output must be on CUDA device 0");
  const std::string missing = refusal(Op::sum, on_cuda(output));
  EXPECT_TRUE(missing.ends_with(cuda_status()) || missing.ends_with("is null")) << missing;
}

}  // namespace
}  // namespace tenfold::test
