#pragma once

#include <atomic>

#include "cpu/axes/certifier.hpp"
#include "cpu/axes/piece_reader.hpp"
#include "cpu/threads/scratch.hpp"

namespace tenfold::cpu {

/// Where the merge tree cuts `count` chunks. An aligned power-of-two run of chunks is therefore a
/// subtree, and can be a task of its own without changing a bit.
std::int64_t left_subtree(std::int64_t count);

/// One reading of a tile's elements: the first, by every stage, or a second by one of them.
struct Pass {
  /// A tile's states are those of all stages, one after another.
  static States states_of(const Stage& stage, std::byte* tile_states) {
    return {tile_states + stage.state_offset, stage.plane_bytes};
  }
  void merge(std::byte* into, std::byte* from, std::size_t count) const {
    for (const Stage& stage : stages)
      (bounding == Bounding::none ? *stage.kernels.state : stage.tile_state())
          .merge(states_of(stage, into), states_of(stage, from), count);
  }

  std::span<const Stage> stages;
  /// What a second pass reads with, which holds its scale. It is null in the first pass.
  const Constants* second_constants = nullptr;
  /// How a certified sum gets its error bounds. A run of small pieces is first read without any.
  enum class Bounding : std::uint8_t { undecided, none, each_piece } bounding = Bounding::undecided;
};

/// One thread's part in a run: takes tiles from elements to outputs.
class TileReducer {
 public:
  /// It adds to `too_few` what the states tell of `Outcome::too_few`.
  TileReducer(const Program& program, const Addresses& addresses,
              std::atomic<std::uint32_t>& too_few);

  /// Reduces and stores one tile, all on this thread.
  void complete(std::int64_t tile_number) const;

  /// The states of `count` chunks from `first` on. They last until the next call.
  [[nodiscard]] std::byte* reduce(Pass pass, const plan::AxisBox& tile, std::int64_t first,
                                  std::int64_t count) const {
    reduce_into(kFirstLevel, pass, tile, first, count);
    return level(kFirstLevel);
  }

  /// Turns a tile's first-pass states into results, and stores them. `reduce_again(pass)` gives the
  /// whole tile's states for a second pass, and may overwrite only those of that pass's stage.
  /// The executor shares out a set that must be summed exactly.
  template <class ReduceAgain>
  void finish(const plan::AxisBox& tile, std::byte* tile_states, Executor& executor,
              const ReduceAgain& reduce_again) const {
    for (const Stage& stage : program_.stages()) {
      const bool has_excursions = find_results(stage, tile, Pass::states_of(stage, tile_states));
      if (stage.kernels.certificate != nullptr)
        certify(stage, tile, Pass::states_of(stage, tile_states), executor);
      for (const Excursion excursion : {Excursion::above, Excursion::below}) {
        if (!has_excursions || !has_any(excursion, tile)) continue;
        Constants constants = stage.kernels.constants;
        constants.exponent = static_cast<int>(excursion) * stage.kernels.second_exponent;
        const States again = Pass::states_of(stage, reduce_again(Pass{{&stage, 1}, &constants}));
        mend_results(stage, tile, excursion, again, constants);
      }
      for (std::size_t i = 0; i < stage.kernels.result_count; ++i) store(stage, i, tile);
    }
  }

 private:
  static constexpr std::size_t kSpareLevel = 0;
  static constexpr std::size_t kFirstLevel = 1;

  [[nodiscard]] std::byte* buffer(std::size_t offset) const { return scratch_.data() + offset; }
  [[nodiscard]] std::byte* level(std::size_t index) const {
    return buffer(program_.buffers.states + index * program_.tile_bytes);
  }
  [[nodiscard]] Excursion* excursions() const {
    return reinterpret_cast<Excursion*>(buffer(program_.buffers.excursions));
  }

  void complete_fused(const plan::AxisBox& tile) const;
  void read_piece(Pass pass, const plan::AxisBox& tile, std::int64_t chunk_number,
                  std::byte* states) const;
  void reduce_into(std::size_t depth, Pass pass, const plan::AxisBox& tile, std::int64_t first,
                   std::int64_t count) const;
  bool reduce_without_rounding(std::size_t depth, Pass pass, const plan::AxisBox& tile,
                               std::int64_t first, std::int64_t count) const;
  void absorb_initial(const Stage& stage, const Element& initial, States states,
                      std::size_t count) const;
  bool find_results(const Stage& stage, const plan::AxisBox& tile, States states) const;
  void certify(const Stage& stage, const plan::AxisBox& tile, States states,
               Executor& executor) const;
  [[nodiscard]] bool has_any(Excursion excursion, const plan::AxisBox& tile) const;
  void mend_results(const Stage& stage, const plan::AxisBox& tile, Excursion excursion,
                    States again, const Constants& constants) const;

  /// A result goes from its finish, through a conversion and a scatter, to the output. These give
  /// its place at each step. A step that is not needed has no buffer of its own.
  [[nodiscard]] std::byte* finished_place(const Stage& stage, std::size_t result,
                                          const plan::AxisBox& tile) const;
  [[nodiscard]] std::byte* converted_place(const Stage& stage, std::size_t result,
                                           const plan::AxisBox& tile) const;
  [[nodiscard]] std::byte* place_in_output(std::size_t output, const plan::AxisBox& tile) const;
  void store(const Stage& stage, std::size_t result, const plan::AxisBox& tile) const;
  void store_converted(const Stage& stage, std::size_t result, const plan::AxisBox& tile) const;

  const Program& program_;
  const Addresses& addresses_;
  std::atomic<std::uint32_t>& too_few_;
  Scratch scratch_;
  PieceReader pieces_;
  mutable Certifier certifier_;
  /// Fused tiles before this one go straight to the certificate's checked loops.
  mutable std::int64_t end_of_checking_ = -1;
};

}  // namespace tenfold::cpu
