#pragma once

#include "cpu/leaf.hpp"
#include "cpu/scratch.hpp"

namespace tenfold::cpu {

/// Where the merge tree cuts `count` chunks. An aligned power-of-two run of chunks is therefore a
/// subtree, and can be a task of its own without changing a bit.
std::int64_t left_subtree(std::int64_t count);

/// One thread's part in an execution: takes tiles from elements to results.
class TileReducer {
 public:
  TileReducer(const Program& program, const std::byte* input, std::byte* output);

  /// Reduces and stores one tile, all on this thread.
  void complete(std::int64_t tile_number) const;

  /// The states of `count` chunks from `first` on. They last until the next call.
  [[nodiscard]] States reduce(Pass pass, const plan::Box& tile, std::int64_t first,
                              std::int64_t count) const {
    reduce_into(kFirstLevel, pass, tile, first, count);
    return level(kFirstLevel);
  }

  /// Turns a tile's first-pass states into results, and stores them. `reduce_again(pass)` gives the
  /// whole tile's states for a second pass.
  template <class ReduceAgain>
  void finish(const plan::Box& tile, States states, const ReduceAgain& reduce_again) const {
    const auto count = static_cast<std::size_t>(tile.size);
    const Kernels& kernels = program_.kernels;
    if (program_.problem.initial) absorb_initial(states, count);
    const bool doubtful =
        kernels.screen != nullptr && kernels.screen(states, count, kernels.constants, verdicts());
    if (kernels.finish != nullptr) kernels.finish(states, count, kernels.constants);
    if (doubtful) {
      states = keep_results(states, count);
      for (const Verdict verdict : {Verdict::overflowed, Verdict::underflowed}) {
        if (!any_verdict(verdict, count)) continue;
        Constants constants = kernels.constants;
        constants.exponent = static_cast<int>(verdict) * kernels.second_exponent;
        const States again = reduce_again(Pass{&kernels.second_loops, &constants});
        kernels.finish(again, count, constants);
        replace_results(states, again, verdict, count);
      }
    }
    store(tile, states.data);
  }

  [[nodiscard]] Pass first_pass() const {
    return {&program_.kernels.loops, &program_.kernels.constants};
  }

 private:
  static constexpr std::size_t kSpareLevel = 0;
  static constexpr std::size_t kKeptLevel = 1;
  static constexpr std::size_t kFirstLevel = 2;

  [[nodiscard]] States level(std::size_t index) const {
    return {scratch_.data() + program_.buffers.tiles + index * program_.tile_bytes,
            program_.tile_plane_bytes};
  }
  [[nodiscard]] Verdict* verdicts() const {
    return reinterpret_cast<Verdict*>(scratch_.data() + program_.buffers.verdicts);
  }

  void reduce_into(std::size_t depth, Pass pass, const plan::Box& tile, std::int64_t first,
                   std::int64_t count) const;
  void absorb_initial(States states, std::size_t count) const;
  [[nodiscard]] States keep_results(States states, std::size_t count) const;
  [[nodiscard]] bool any_verdict(Verdict verdict, std::size_t count) const;
  void replace_results(States results, States again, Verdict verdict, std::size_t count) const;
  void store(const plan::Box& tile, const std::byte* results) const;

  const Program& program_;
  std::byte* output_;
  Scratch scratch_;
  LeafReader leaves_;
};

}  // namespace tenfold::cpu
