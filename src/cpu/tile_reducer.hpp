#pragma once

#include <atomic>

#include "cpu/leaf.hpp"
#include "cpu/scratch.hpp"

namespace tenfold::cpu {

/// Where the merge tree cuts `count` chunks. An aligned power-of-two run of chunks is therefore a
/// subtree, and can be a task of its own without changing a bit.
std::int64_t left_subtree(std::int64_t count);

/// One thread's part in an execution: takes tiles from elements to outputs.
class TileReducer {
 public:
  /// `starved` is set if `Kernels::starved` says so of a tile.
  TileReducer(const Program& program, const Tensors& tensors, std::atomic<bool>& starved);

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
    if (const auto& initial = program_.problem.initial) absorb_initial(*initial, states, count);
    if (kernels.finish == nullptr) return store(0, tile, {states.data, route_of(0, tile).outputs});
    if (kernels.starved != nullptr && kernels.starved(states, count, kernels.constants))
      starved_ = true;

    Route routes[kMaxResults];
    for (std::size_t i = 0; i < program_.result_count; ++i) {
      routes[i] = route_of(i, tile);
      program_.outlets[i].finish(states, count, kernels.constants, routes[i].results);
    }
    if (kernels.screen != nullptr && kernels.screen(states, count, kernels.constants, verdicts())) {
      for (const Verdict verdict : {Verdict::overflowed, Verdict::underflowed}) {
        if (!any_verdict(verdict, count)) continue;
        Constants constants = kernels.constants;
        constants.exponent = static_cast<int>(verdict) * kernels.second_exponent;
        const States again = reduce_again(Pass{&kernels.second_loops, &constants});
        for (std::size_t i = 0; i < program_.result_count; ++i) {
          program_.outlets[i].finish(again, count, constants, level(kSpareLevel).data);
          replace_results(routes[i].results, level(kSpareLevel).data, verdict, count);
        }
      }
    }
    for (std::size_t i = 0; i < program_.result_count; ++i) store(i, tile, routes[i]);
  }

 private:
  static constexpr std::size_t kSpareLevel = 0;
  static constexpr std::size_t kFirstLevel = 1;

  /// The way from a finish to the output. A step that is not needed has no buffer of its own.
  struct Route {
    std::byte* results;
    std::byte* outputs;
  };

  [[nodiscard]] std::byte* buffer(std::size_t offset) const { return scratch_.data() + offset; }
  [[nodiscard]] States level(std::size_t index) const {
    return {buffer(program_.buffers.tiles + index * program_.tile_bytes),
            program_.tile_plane_bytes};
  }
  [[nodiscard]] Verdict* verdicts() const {
    return reinterpret_cast<Verdict*>(buffer(program_.buffers.verdicts));
  }

  void read_leaf(Pass pass, const plan::Box& tile, std::int64_t chunk_number, std::byte* results,
                 States states) const;
  void reduce_into(std::size_t depth, Pass pass, const plan::Box& tile, std::int64_t first,
                   std::int64_t count) const;
  void absorb_initial(const Element& initial, States states, std::size_t count) const;
  [[nodiscard]] bool any_verdict(Verdict verdict, std::size_t count) const;
  void replace_results(std::byte* results, const std::byte* again, Verdict verdict,
                       std::size_t count) const;
  [[nodiscard]] Route route_of(std::size_t result, const plan::Box& tile) const;
  [[nodiscard]] std::byte* output_of(std::size_t result, const plan::Box& tile) const;
  void store(std::size_t result, const plan::Box& tile, Route route) const;

  const Program& program_;
  const Tensors& tensors_;
  std::atomic<bool>& starved_;
  Scratch scratch_;
  LeafReader leaves_;
};

}  // namespace tenfold::cpu
