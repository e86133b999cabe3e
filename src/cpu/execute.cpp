// Shares a program's tiles, or its chunks when the tiles are few, among an executor's threads.

#include "cpu/execute.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <new>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "cpu/tasks.hpp"
#include "cpu/tile_reducer.hpp"

namespace tenfold::cpu {
namespace {

class Execution {
 public:
  Execution(const Program& program, const Tensors& tensors, std::atomic<bool>& starved,
            Executor& executor)
      : program_(program),
        tensors_(tensors),
        starved_(starved),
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
    run_tasks(executor_, tasks,
              [&](std::int64_t task) { body(TileReducer(program_, tensors_, starved_), task); });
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

    const TileReducer reducer(program_, tensors_, starved_);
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
  const Tensors& tensors_;
  std::atomic<bool>& starved_;
  Executor& executor_;
  plan::Split split_;
  std::byte* partials_ = nullptr;
};

void run_alone(const Program& program, const Tensors& tensors, std::atomic<bool>& starved) {
  const DefaultFloatMode mode;
  if (program.is_one_call) {
    return read_in_one_call(program, static_cast<const std::byte*>(tensors.input),
                            static_cast<std::byte*>(tensors.outputs[0]));
  }
  const TileReducer reducer(program, tensors, starved);
  for (std::int64_t tile = 0; tile < program.schedule.tiles; ++tile) reducer.complete(tile);
}

void run(const Program& program, const Tensors& tensors, std::atomic<bool>& starved,
         Executor* executor) {
  with_threads(program.work_bytes, executor, [&](Executor* threads) {
    if (threads == nullptr) return run_alone(program, tensors, starved);
    Execution(program, tensors, starved, *threads).run();
  });
}

/// Copies the elements of loops `depth` and inward. The bytes between them are not the output's.
void copy_outputs(const Program& program, std::size_t result, std::size_t depth,
                  const std::byte* from, std::byte* to) {
  const std::int64_t extent = program.schedule.kept[depth].extent;
  const std::int64_t step = program.offset_in(result, program.schedule.kept[depth].step);
  const std::size_t bytes = program.outlets[result].bytes;
  if (depth == 0 && step == static_cast<std::int64_t>(bytes)) {
    std::memcpy(to, from, static_cast<std::size_t>(extent * step));
    return;
  }
  for (std::int64_t i = 0; i < extent; ++i) {
    if (depth == 0) {
      std::memcpy(to + i * step, from + i * step, bytes);
    } else {
      copy_outputs(program, result, depth - 1, from + i * step, to + i * step);
    }
  }
}

ByteSpan span_of_output(const Problem& problem, std::size_t result) {
  return result > 0 && problem.second_output ? problem.second_output->span : problem.output_span;
}

/// Writes the results to buffers laid out like the outputs, and then copies them.
void run_aside(const Program& program, const Tensors& tensors, std::atomic<bool>& starved,
               Executor* executor) {
  std::array<std::unique_ptr<std::byte[]>, kMaxResults> buffers;
  Tensors aside = tensors;
  for (std::size_t i = 0; i < program.result_count; ++i) {
    const ByteSpan span = span_of_output(program.problem, i);
    buffers[i] = std::make_unique_for_overwrite<std::byte[]>(
        static_cast<std::size_t>(span.end - span.begin));
    aside.outputs[i] = buffers[i].get() - span.begin;
  }
  run(program, aside, starved, executor);
  for (std::size_t i = 0; i < program.result_count; ++i) {
    const std::int64_t start = program.offset_in(i, program.schedule.output_offset);
    copy_outputs(program, i, program.schedule.kept.size() - 1,
                 static_cast<const std::byte*>(aside.outputs[i]) + start,
                 static_cast<std::byte*>(tensors.outputs[i]) + start);
  }
}

}  // namespace

bool execute(const Program& program, const Tensors& tensors, Executor* executor) {
  const Problem& problem = program.problem;
  if (problem.output_count == 0) return false;
  const auto refuse_null = [](const char* role) {
    fail(ErrorCode::invalid_argument, "the {}'s data is null", role);
  };
  bool overlaps = false;
  for (std::size_t i = 0; i < program.result_count; ++i) {
    if (tensors.outputs[i] == nullptr) refuse_null("output");
    const ByteSpan span = span_of_output(problem, i);
    overlaps =
        overlaps || overlap(tensors.input, problem.input_span, tensors.outputs[i], span) ||
        (problem.other && overlap(tensors.other, problem.other->span, tensors.outputs[i], span));
  }
  if (problem.set_size > 0 && tensors.input == nullptr) refuse_null("input");
  if (problem.set_size > 0 && problem.other && tensors.other == nullptr)
    refuse_null(problem.masked ? "mask" : "second operand");

  std::atomic<bool> starved =
      (problem.row->finisher == Finisher::divide_by_count && problem.set_size == 0) ||
      (takes_correction(*problem.row) &&
       static_cast<double>(problem.set_size) <= std::max(problem.correction, 0.0));
  try {
    (overlaps ? run_aside : run)(program, tensors, starved, executor);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory for the buffers of {}", problem.row->name);
  }
  return starved.load(std::memory_order_relaxed);
}

std::string explain(const Program& program, Executor* executor) {
  const int threads =
      std::max((executor != nullptr ? *executor : default_executor()).concurrency(), 1);
  return plan::explain(program.problem, program.schedule, program.split(threads)) +
         formatted("  runs on: {}, with {} thread{} available\n", program.table->name, threads,
                   threads == 1 ? "" : "s");
}

}  // namespace tenfold::cpu
