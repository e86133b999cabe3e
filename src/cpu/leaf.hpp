#pragma once

#include "cpu/other_reader.hpp"
#include "cpu/program.hpp"
#include "plan/box.hpp"

namespace tenfold::cpu {

/// The loops and constants of a first or a second pass over the input.
struct Pass {
  const Loops* loops;
  const Constants* constants;
};

inline Pass first_pass(const Program& program) {
  return {&program.kernels.loops, &program.kernels.constants};
}

/// One tile of one chunk, and where its kernel call is to leave what it finds.
struct Leaf {
  Pass pass;
  const plan::Box& tile;
  const plan::Box& chunk;

  /// A fused schedule writes `results`. Any other overwrites `states`, and may overwrite `spare`.
  std::byte* results;
  States states;
  States spare;
};

/// Runs a program that `is_one_call`. On a tiny tensor, walking its tiles would double the time.
void read_in_one_call(const Program& program, const std::byte* input, std::byte* output);

/// Feeds leaves to their kernel, through buffers where the layout needs them.
class LeafReader {
 public:
  /// `scratch` is laid out as `program.buffers` says.
  LeafReader(const Program& program, const Tensors& tensors, std::byte* scratch)
      : program_(program),
        input_(static_cast<const std::byte*>(tensors.input)),
        scratch_(scratch),
        other_(program, tensors, scratch) {}

  void read(const Leaf& leaf) const;

 private:
  struct Start;

  void read_rows(const Leaf& leaf, Start start) const;
  void read_narrow_columns(const Leaf& leaf, Start start) const;
  void read_gathered(const Leaf& leaf, Start start) const;
  void read_columns(const Leaf& leaf, Start start, Extent batch, Extent rows, Extent folded,
                    Extent across, States states) const;
  [[nodiscard]] Upcoming upcoming(const Leaf& leaf) const;
  void call_columns(const Leaf& leaf, Columns columns, const Constants& constants,
                    States states) const;
  Columns as_elements(Columns block, std::ptrdiff_t element_stride) const;
  const std::byte* reformat_packed(std::size_t count) const;
  template <class IndexOf>
  void to_indices(States states, std::size_t from, std::size_t count,
                  const IndexOf& index_of) const;
  void to_indices(States states, std::size_t from, std::size_t count, std::int64_t first,
                  std::int64_t step) const;

  /// Whether a kernel's positions must become indices. A fused call's already are.
  [[nodiscard]] bool indexed() const {
    return program_.problem.row->result == ResultRule::index && !program_.schedule.fused;
  }

  const Program& program_;
  const std::byte* input_;
  std::byte* scratch_;
  mutable OtherReader other_;
};

}  // namespace tenfold::cpu
