#pragma once

#include "cpu/program.hpp"
#include "plan/box.hpp"

namespace tenfold::cpu {

/// The loops and constants of a first or a second pass over the input.
struct Pass {
  const Loops* loops;
  const Constants* constants;
};

/// Feeds one tile of one chunk to a kernel, through buffers where its layout needs them.
class LeafReader {
 public:
  /// `input` is the tensor's pointer, and `scratch` is laid out as `program.buffers` says.
  LeafReader(const Program& program, const std::byte* input, std::byte* scratch)
      : program_(program), input_(input), scratch_(scratch) {}

  /// Overwrites `states` with the leaf's, and may overwrite `spare`.
  void read(Pass pass, const plan::Box& tile, const plan::Box& chunk, States states,
            States spare) const;

 private:
  struct Leaf;
  struct Extent;

  void read_rows(const Leaf& leaf, States states) const;
  void read_narrow_columns(const Leaf& leaf, States states, States spare) const;
  void read_gathered(const Leaf& leaf, States states) const;
  void read_columns(const Leaf& leaf, Extent batch, Extent rows, Extent folded, Extent across,
                    States states) const;
  Columns as_elements(Columns block, std::ptrdiff_t element_stride) const;
  const std::byte* reformat_packed(std::size_t count) const;
  [[nodiscard]] bool indexed() const { return program_.problem.row->result == ResultRule::index; }

  const Program& program_;
  const std::byte* input_;
  std::byte* scratch_;
};

}  // namespace tenfold::cpu
