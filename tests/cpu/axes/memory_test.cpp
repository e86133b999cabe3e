#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <thread>

#include "core/series.hpp"
#include "support/random_case.hpp"

namespace {

std::atomic<std::size_t> allocated = 0;
std::atomic<std::size_t> held = 0;
std::atomic<std::size_t> most_held = 0;
std::atomic<bool> refuse = false;

void* counted(std::size_t size, std::size_t alignment) {
  allocated += size;
  void* memory = nullptr;
  if ((refuse && size > 4096) || posix_memalign(&memory, alignment, size) != 0)
    throw std::bad_alloc();
  most_held = std::max<std::size_t>(most_held, held += malloc_usable_size(memory));
  return memory;
}

void release(void* memory) {
  held -= malloc_usable_size(memory);
  std::free(memory);
}

}  // namespace

void* operator new(std::size_t size) { return counted(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return counted(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }

namespace tenfold::test {
namespace {

/// Runs on a new thread, which has no scratch left from before.
template <class Body>
void on_a_new_thread(const Body& body) {
  std::thread(body).join();
}

TEST(Memory, ScratchIsWithinTheGuaranteeAndIsReused) {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    RandomCase c(seed, seed % 10 == 0 ? 3'000'000 : 400'000);
    const Tensor output = c.output();
    // Two threads' tasks on one thread, which must therefore stay within one thread's share.
    BackwardExecutor executor(2);
    c.options.executor = &executor;
    const Plan plan(c.op, c.input.view(), c.axes, output.mutable_view, c.options);
    const std::size_t limit = 1'000'000 + c.input.bytes().size() / 100;
    on_a_new_thread([&] {
      allocated = 0;
      plan.execute(c.input.view().data, output.mutable_view.data,
                   c.mask ? c.mask->view().data : nullptr);
      const std::size_t first = allocated.exchange(0);
      plan.execute(c.input.view().data, output.mutable_view.data,
                   c.mask ? c.mask->view().data : nullptr);
      const std::size_t second = allocated;
      EXPECT_LE(first, limit) << c.describe();
      EXPECT_EQ(second, 0U) << c.describe();
    });
  }
}

TEST(Memory, TwoOperandsAndNormalizationsNeedNoTemporary) {
  const Tensor points = Tensor::of(DType::float32, {500, 1, 64}, {1, 2, 3});
  const Tensor others = Tensor::of(DType::float64, {1, 400, 64}, {1, 2});
  const Tensor distances(DType::float64, {500, 400});
  const Tensor image = Tensor::of(DType::float16, {2000, 1500}, {1, 2, 3});
  BackwardExecutor executor(2);
  const auto expect_little = [](const auto& work) {
    on_a_new_thread([&] {
      allocated = 0;
      work();
      EXPECT_LE(allocated, 1'000'000U);
    });
  };
  expect_little([&] {
    squared_distance(points.view(), others.view(), {2}, distances.mutable_view,
                     {.executor = &executor});
  });
  for (const auto function : {&softmax, &layer_norm}) {
    for (const Axes& axes : {Axes{0}, Axes{1}, Axes::all()}) {
      expect_little(
          [&] { function(image.view(), axes, image.mutable_view, {.executor = &executor}); });
    }
  }
}

TEST(Memory, SelectionKeepsItsLimit) {
  const Tensor input(DType::float64, {1 << 22});
  auto* data = static_cast<double*>(input.mutable_view.data);
  for (std::int64_t i = 0; i < input.size(); ++i)
    data[i] = static_cast<double>(i * 2654435761 % 1000003);
  const std::size_t limit = 4'000'000 + (std::size_t{8} << 22U) / 50;
  for (const std::int64_t sets : {1, 8, 32, 128, 1024, 8192}) {
    for (const std::int64_t axis : {0, 1}) {
      const std::int64_t length = input.size() / sets;
      const View view = {data, DType::float64, axis == 0 ? Dims{length, sets} : Dims{sets, length}};
      for (const std::int64_t count : {1, 5, 20}) {
        Options options = {.executor = &serial_executor()};
        while (std::ssize(options.q) < count)
          options.q.push_back(static_cast<double>(options.q.size() + 1) / 21);
        const Tensor output(DType::float64, {count, sets});
        on_a_new_thread([&] {
          const std::size_t before = most_held = held.load();
          reduce(Op::quantile, view, {axis}, output.mutable_view, options);
          EXPECT_LE(most_held - before, limit) << sets << " sets along " << axis << ", " << count;
        });
      }
    }
  }
}

TEST(Memory, DomainsKeepTheirLimit) {
  constexpr std::int64_t kElements = 1 << 21;
  const Tensor input(DType::float64, {kElements});
  std::memset(input.mutable_view.data, 0, 8 * kElements);
  const std::vector<std::int8_t> labels(kElements, 1);
  std::vector<double> results(kElements);
  for (const std::int64_t columns : {1, 512}) {
    const std::int64_t length = kElements / columns;
    const std::vector<std::int64_t> offsets = {0, 5, length};
    for (Options options : {Options{.domain = Groups{{labels.data(), DType::int8, {length}}, 3}},
                            Options{.domain = Segments{view(offsets)}},
                            Options{.domain = Windows{1000}}, Options{.domain = Prefixes{}}}) {
      options.executor = &serial_executor();
      const Series series({length, columns}, {0}, options);
      for (const Op op : {Op::var, Op::median}) {
        const bool is_grouped = series.kind == SetKind::groups;
        if (op == Op::median && series.kind == SetKind::prefixes) continue;
        // The median of a group needs its keys, which are as many as its labels.
        const std::size_t limit =
            4'000'000 + 8 * kElements / 50 + (is_grouped && op == Op::median ? 56 * length : 0);
        on_a_new_thread([&] {
          const std::size_t before = most_held = held.load();
          reduce(op, {input.view().data, DType::float64, {length, columns}}, {0},
                 {results.data(), DType::float64, {series.sets, columns}}, options);
          EXPECT_LE(most_held - before, limit) << name_of(op) << " over " << name_of(series.kind);
        });
      }
    }
  }
}

TEST(Memory, AFailedAllocationIsAnError) {
  const Tensor input = Tensor::of(DType::float32, {1000, 1000}, {1});
  const Tensor output(DType::float32, {1000});
  BackwardExecutor executor(2);
  on_a_new_thread([&] {
    ErrorCode code = ErrorCode::internal;
    refuse = true;
    try {
      reduce(Op::sum, input.view(), {0}, output.mutable_view, {.executor = &executor});
    } catch (const Error& error) {
      code = error.code();
    }
    refuse = false;
    EXPECT_EQ(code, ErrorCode::out_of_memory);
    reduce(Op::sum, input.view(), {0}, output.mutable_view, {.executor = &executor});
    EXPECT_EQ(output.get(999), 1000);
  });
}

}  // namespace
}  // namespace tenfold::test
