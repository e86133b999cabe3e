#pragma once

#include "cpu/axes/companions.hpp"
#include "cpu/axes/program.hpp"

namespace tenfold::cpu {

/// One chunk of one tile, and what one stage is to do with it.
struct Piece {
  const Stage& stage;
  /// Those of the first pass, or of a second.
  const Loops& loops;
  const FusedLoops& fused;
  const Constants& constants;
  const plan::AxisBox& tile;
  const plan::AxisBox& chunk;

  /// A fused schedule writes `results`. Any other overwrites `states`, and may overwrite `spare`.
  std::byte* results;
  States states;
  States spare;
};

/// A merge's last vector overhangs the states, where stale ones could make an exact sum look
/// rounded.
void clear_after(const Stage& stage, States states, std::size_t count);

/// Runs a program that `is_one_call`. On a tiny tensor, walking its tiles would double the time.
void read_in_one_call(const Program& program, const FusedLoops& fused, const std::byte* input,
                      std::byte* output);

/// Feeds pieces to their kernel, through buffers where the layout needs them.
class PieceReader {
 public:
  /// `scratch` is laid out as `program.buffers` says.
  PieceReader(const Program& program, const Inputs& inputs, std::byte* scratch)
      : program_(program),
        input_(static_cast<const std::byte*>(inputs.first)),
        scratch_(scratch),
        companions_(program, inputs, scratch) {}

  void read(const Piece& piece) const;

 private:
  /// The first element of a kernel call.
  struct Start {
    plan::AxisOffsets offsets;
    std::int64_t index;
  };

  void read_rows(const Piece& piece, const Start& start) const;
  void read_narrow_columns(const Piece& piece, const Start& start) const;
  void read_gathered(const Piece& piece, const Start& start) const;
  void read_columns(const Piece& piece, const Start& start, const Companions::Extents& extents,
                    States states) const;
  [[nodiscard]] Columns joined(const Stage& stage, const Columns& matrices) const;
  void call_columns(const Piece& piece, Columns columns, States states) const;
  Columns as_elements(const Stage& stage, Columns block, std::ptrdiff_t element_stride) const;
  const std::byte* reformat_packed(const Stage& stage, std::size_t count) const;
  template <class IndexOf>
  void to_indices(const Stage& stage, States states, std::size_t from, std::size_t count,
                  const IndexOf& index_of) const;
  void to_indices(const Stage& stage, States states, std::size_t from, std::size_t count,
                  std::int64_t first, std::int64_t step) const;

  /// Whether a kernel's positions must become indices. A fused call's already are.
  [[nodiscard]] bool gives_positions(const Stage& stage) const {
    return gives_index(*stage.row) && !program_.schedule.fused;
  }

  const Program& program_;
  const std::byte* input_;
  std::byte* scratch_;
  mutable Companions companions_;
};

}  // namespace tenfold::cpu
