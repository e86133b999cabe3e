#pragma once

#include <optional>

#include "cpu/axes/program.hpp"

namespace tenfold::cpu {

/// The further readings that the CPU's flags may call for, chiefly so that a narrow sum is rounded
/// just once. Each is a small call of its own, on a box of the program's tensors. Results are in
/// the order of the tile.
class Certifier {
 public:
  Certifier(const Program& program, const Inputs& inputs) : program_(program), inputs_(inputs) {}

  /// Writes a float64 for each set, for a piece whose additions rounded.
  void bound_errors(const Stage& stage, const plan::AxisBox& tile, const plan::AxisBox& chunk,
                    std::byte* bounds);

  /// A fused kernel keeps no states, so a tile that may have left the range is done again without
  /// it.
  void redo_unfused(const plan::AxisBox& tile, std::byte* results) const;

  /// Replaces the results that are in doubt by exact ones. `spare` has room for the tile's.
  void settle(const Stage& stage, const plan::AxisBox& tile, const Excursion* doubts,
              std::byte* results, std::byte* spare, Executor& executor) const;

  /// The same for the results that `Certificate::checked` wrote.
  void settle_doubtful(const plan::AxisBox& tile, std::byte* results) const;

 private:
  /// The stage's statistic over a box with these extents, wherever it lies.
  struct Part {
    Part(const Program& whole, const Stage& stage, const Dims& kept, const Dims& reduced,
         Yield yield);
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;

    const Stage* stage;
    Dims kept;
    Dims reduced;
    Call call;
    Program program;
  };

  void run(const Part& part, const plan::AxisOffsets& offsets, std::byte* results,
           Executor& executor) const;

  const Program& program_;
  const Inputs& inputs_;
  /// If one piece rounds, the next is likely to, and has the same extents.
  std::optional<Part> bounds_;
};

}  // namespace tenfold::cpu
