// Shares a program's tiles, or its chunks when the tiles are few, among an executor's threads.

#include "cpu/execute.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <memory>
#include <new>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "cpu/tile_reducer.hpp"
#include "plan/tuning.hpp"

namespace tenfold::cpu {
namespace {

class Execution {
 public:
  Execution(const Program& program, const std::byte* input, std::byte* output, Executor& executor)
      : program_(program),
        input_(input),
        output_(output),
        executor_(executor),
        split_(program.split(std::max(executor.concurrency(), 1))) {}

  void run() {
    if (split_.groups > 1) {
      run_by_chunks();
      return;
    }
    in_parallel(split_.tasks, [this](const TileReducer& reducer, std::int64_t task) {
      const std::int64_t first = task * split_.tiles_per_task;
      const std::int64_t end = std::min(first + split_.tiles_per_task, program_.schedule.tiles);
      for (std::int64_t tile = first; tile < end; ++tile) reducer.complete(tile);
    });
  }

 private:
  /// Calls `body(reducer, task)` for each task, in the default floating-point mode.
  template <class Body>
  void in_parallel(std::int64_t tasks, const Body& body) {
    std::atomic<bool> out_of_memory = false;
    auto guarded = [&](std::size_t task) {
      try {
        const DefaultFloatMode mode;
        body(TileReducer(program_, input_, output_), static_cast<std::int64_t>(task));
      } catch (const std::bad_alloc&) {
        out_of_memory = true;
      }
    };
    const Executor::Task call = [](void* context, std::size_t task) {
      (*static_cast<decltype(guarded)*>(context))(task);
    };
    if (tasks == 1) {
      guarded(0);
    } else {
      executor_.run(static_cast<std::size_t>(tasks), call, &guarded);
    }
    if (out_of_memory) throw std::bad_alloc();
  }

  [[nodiscard]] States partial(std::int64_t task) const {
    return {partials_ + static_cast<std::size_t>(task) * program_.tile_bytes,
            program_.tile_plane_bytes};
  }

  /// Fills the partials of `tiles` tiles from `first_tile` on.
  void reduce_groups(Pass pass, std::int64_t first_tile, std::int64_t tiles) {
    in_parallel(tiles * split_.groups, [&](const TileReducer& reducer, std::int64_t task) {
      const plan::Box tile(program_.schedule.kept, first_tile + task / split_.groups);
      const std::int64_t first = task % split_.groups * split_.group_size;
      const std::int64_t count = std::min(split_.group_size, program_.schedule.chunks - first);
      std::memcpy(partial(first_tile * split_.groups + task).data,
                  reducer.reduce(pass, tile, first, count).data, program_.tile_bytes);
    });
  }

  /// The top of the merge tree.
  States merge_partials(std::int64_t first, std::int64_t count, std::size_t outputs) const {
    if (count > 1) {
      const std::int64_t left = left_subtree(count);
      program_.kernels.state->merge(merge_partials(first, left, outputs),
                                    merge_partials(first + left, count - left, outputs), outputs);
    }
    return partial(first);
  }

  void run_by_chunks() {
    const Scratch partials(static_cast<std::size_t>(split_.tasks) * program_.tile_bytes);
    partials_ = partials.data();
    reduce_groups(first_pass(program_), 0, program_.schedule.tiles);

    const TileReducer reducer(program_, input_, output_);
    for (std::int64_t number = 0; number < program_.schedule.tiles; ++number) {
      const DefaultFloatMode mode;
      const plan::Box tile(program_.schedule.kept, number);
      const auto merged = [&] {
        return merge_partials(number * split_.groups, split_.groups,
                              static_cast<std::size_t>(tile.size));
      };
      reducer.finish(tile, merged(), [&](Pass pass) {
        reduce_groups(pass, number, 1);
        return merged();
      });
    }
  }

  const Program& program_;
  const std::byte* input_;
  std::byte* output_;
  Executor& executor_;
  plan::Split split_;
  std::byte* partials_ = nullptr;
};

void run_alone(const Program& program, const std::byte* input, std::byte* output) {
  const DefaultFloatMode mode;
  if (program.is_one_call) return read_in_one_call(program, input, output);
  const TileReducer reducer(program, input, output);
  for (std::int64_t tile = 0; tile < program.schedule.tiles; ++tile) reducer.complete(tile);
}

void run(const Program& program, const std::byte* input, std::byte* output, Executor* executor) {
  if (program.work_bytes < 2 * tuning::kBytesPerThread) return run_alone(program, input, output);
  if (executor != nullptr) return Execution(program, input, output, *executor).run();

  // Modest work does not repay waking the pool, unless calls come so close that it then stays
  // awake.
  using Clock = std::chrono::steady_clock;
  static constinit thread_local Clock::time_point awake_until;
  if (program.work_bytes >= tuning::kWakeBytes || Clock::now() < awake_until) {
    Execution(program, input, output, default_executor()).run();
  } else {
    run_alone(program, input, output);
  }
  awake_until = Clock::now() + std::chrono::microseconds(tuning::kSpinMicroseconds);
}

bool overlap(const void* a, ByteSpan a_span, const void* b, ByteSpan b_span) {
  const std::intptr_t b_from_a =
      reinterpret_cast<std::intptr_t>(b) - reinterpret_cast<std::intptr_t>(a);
  return a_span.begin < a_span.end && a_span.begin < b_from_a + b_span.end &&
         b_from_a + b_span.begin < a_span.end;
}

/// Copies the elements of loops `depth` and inward. The bytes between them are not the output's.
void copy_outputs(const Program& program, std::size_t depth, const std::byte* from, std::byte* to) {
  const plan::Loop& loop = program.schedule.kept[depth];
  if (depth == 0 && loop.step == static_cast<std::int64_t>(program.output_bytes)) {
    std::memcpy(to, from, static_cast<std::size_t>(loop.extent * loop.step));
    return;
  }
  for (std::int64_t i = 0; i < loop.extent; ++i) {
    if (depth == 0) {
      std::memcpy(to + i * loop.step, from + i * loop.step, program.output_bytes);
    } else {
      copy_outputs(program, depth - 1, from + i * loop.step, to + i * loop.step);
    }
  }
}

/// Writes the results to a buffer laid out like the output, and then copies them.
void run_aside(const Program& program, const std::byte* input, std::byte* output,
               Executor* executor) {
  const ByteSpan span = program.problem.output_span;
  const auto buffer =
      std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(span.end - span.begin));
  std::byte* aside = buffer.get() - span.begin;
  run(program, input, aside, executor);
  const std::int64_t start = program.schedule.output_offset;
  copy_outputs(program, program.schedule.kept.size() - 1, aside + start, output + start);
}

}  // namespace

void execute(const Program& program, const void* input, void* output, Executor* executor) {
  const Problem& problem = program.problem;
  if (problem.output_count == 0) return;
  if (output == nullptr || (input == nullptr && problem.set_size > 0)) {
    fail(ErrorCode::invalid_argument, "the {}'s data is null",
         output == nullptr ? "output" : "input");
  }
  const auto* from = static_cast<const std::byte*>(input);
  auto* to = static_cast<std::byte*>(output);
  try {
    if (overlap(input, problem.input_span, output, problem.output_span)) {
      run_aside(program, from, to, executor);
    } else {
      run(program, from, to, executor);
    }
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory for the buffers of {}", problem.row->name);
  }
}

std::string explain(const Program& program, Executor* executor) {
  const int threads =
      std::max((executor != nullptr ? *executor : default_executor()).concurrency(), 1);
  return plan::explain(program.problem, program.schedule, program.split(threads)) +
         formatted("  runs on: {}, with {} thread{} available\n", program.table->name, threads,
                   threads == 1 ? "" : "s");
}

}  // namespace tenfold::cpu
