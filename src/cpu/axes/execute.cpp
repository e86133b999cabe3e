// Shares a program's tiles, or its chunks when the tiles are few, among an executor's threads.

#include "cpu/axes/execute.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/float_mode.hpp"
#include "core/text.hpp"
#include "cpu/axes/tile_reducer.hpp"
#include "cpu/threads/tasks.hpp"

namespace tenfold::cpu {
namespace {

class Execution {
 public:
  Execution(const Program& program, const Addresses& addresses, std::atomic<std::uint32_t>& too_few,
            Executor& executor)
      : program_(program),
        addresses_(addresses),
        too_few_(too_few),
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
              [&](std::int64_t task) { body(TileReducer(program_, addresses_, too_few_), task); });
  }

  /// The states that one task leaves.
  [[nodiscard]] std::byte* partial(std::int64_t task) const {
    return partials_ + static_cast<std::size_t>(task) * program_.tile_bytes;
  }

  /// Fills the partials of `tiles` tiles from `first_tile` on.
  void reduce_groups(Pass pass, std::int64_t first_tile, std::int64_t tiles) {
    in_parallel(tiles * split_.groups, [&](const TileReducer& reducer, std::int64_t task) {
      const plan::AxisBox tile(program_.schedule.kept, first_tile + task / split_.groups);
      const std::int64_t first = task % split_.groups * split_.group_size;
      const std::int64_t count = std::min(split_.group_size, program_.schedule.chunks - first);
      const std::byte* states = reducer.reduce(pass, tile, first, count);
      for (const Stage& stage : pass.stages) {
        std::memcpy(partial(first_tile * split_.groups + task) + stage.state_offset,
                    states + stage.state_offset, stage.plane_bytes * stage.tile_state().planes);
      }
    });
  }

  /// The top of the merge tree.
  std::byte* merge_partials(Pass pass, std::int64_t first, std::int64_t count,
                            std::size_t outputs) const {
    if (count > 1) {
      const std::int64_t left = left_subtree(count);
      pass.merge(merge_partials(pass, first, left, outputs),
                 merge_partials(pass, first + left, count - left, outputs), outputs);
    }
    return partial(first);
  }

  void run_by_chunks() {
    const Scratch partials(static_cast<std::size_t>(split_.tasks) * program_.tile_bytes);
    partials_ = partials.data();
    reduce_groups({program_.stages()}, 0, program_.schedule.tiles);

    const TileReducer reducer(program_, addresses_, too_few_);
    for (std::int64_t number = 0; number < program_.schedule.tiles; ++number) {
      const DefaultFloatMode mode;
      const plan::AxisBox tile(program_.schedule.kept, number);
      const auto merged = [&](Pass pass) {
        return merge_partials(pass, number * split_.groups, split_.groups,
                              static_cast<std::size_t>(tile.size));
      };
      reducer.finish(tile, merged({program_.stages()}), executor_, [&](Pass pass) {
        reduce_groups(pass, number, 1);
        return merged(pass);
      });
    }
  }

  const Program& program_;
  const Addresses& addresses_;
  std::atomic<std::uint32_t>& too_few_;
  Executor& executor_;
  plan::Split split_;
  std::byte* partials_ = nullptr;
};

void run_in_one_call(const Program& program, const Addresses& addresses) {
  const Stage& stage = program.stages()[0];
  auto* output = static_cast<std::byte*>(addresses.outputs[0]);
  const auto read = [&](const FusedLoops& loops) {
    read_in_one_call(program, loops, static_cast<const std::byte*>(addresses.inputs.first), output);
  };
  if (stage.try_fused([&] { read(stage.kernels.fused); })) return;
  const Certifier certifier(program, addresses.inputs);
  const plan::AxisBox tile(program.schedule.kept, 0);
  std::byte* results = output + program.schedule.start[plan::kOutput];
  if (!stage.has_checked_loops()) return certifier.redo_unfused(tile, results);
  read(stage.kernels.certificate->checked);
  certifier.settle_doubtful(tile, results);
}

void run_alone(const Program& program, const Addresses& addresses,
               std::atomic<std::uint32_t>& too_few) {
  const DefaultFloatMode mode;
  if (program.is_one_call) return run_in_one_call(program, addresses);
  const TileReducer reducer(program, addresses, too_few);
  for (std::int64_t tile = 0; tile < program.schedule.tiles; ++tile) reducer.complete(tile);
}

}  // namespace

Outcome execute(const Program& program, const Addresses& addresses, Executor* executor) {
  if (program.call.space.set_count == 0) return {};
  std::atomic<std::uint32_t> too_few = program.too_few;
  const auto run = [&] {
    with_threads(program.work_bytes, executor, [&](Executor* threads) {
      if (threads == nullptr) return run_alone(program, addresses, too_few);
      Execution(program, addresses, too_few, *threads).run();
    });
  };
  if (!program.may_wrap) {
    run();
  } else if (FloatFlags::may_raise(FloatFlags::kOverflow, run)) {
    return execute(Program(program.call, *program.table, Without::wrapping), addresses, executor);
  }
  return {too_few.load(std::memory_order_relaxed)};
}

std::string explain(const Program& program, Executor* executor) {
  const int threads =
      std::max((executor != nullptr ? *executor : default_executor()).concurrency(), 1);
  return plan::explain(program.call, program.schedule, program.split(threads)) +
         formatted("  runs on: {}, with {} thread{} available\n", program.table->name, threads,
                   threads == 1 ? "" : "s");
}

}  // namespace tenfold::cpu
