#pragma once

#include <cstddef>

#include "core/problem.hpp"
#include "cpu/kernel_table.hpp"
#include "plan/schedule.hpp"

namespace tenfold::cpu {

/// Where each of a task's buffers starts in its scratch.
struct BufferOffsets {
  /// The states of a tile, one set for each level of the merge tree and a spare one.
  std::size_t tiles = 0;
  /// The states of columns that are about to be folded.
  std::size_t lanes = 0;
  std::size_t packed = 0;
  std::size_t converted = 0;
  std::size_t transposed = 0;
  /// The second operand or the mask: packed, and then as the loops read it.
  std::size_t other_packed = 0;
  std::size_t other_converted = 0;
  std::size_t offsets = 0;
  /// A tile before its conversion to the output's dtype, and before it is scattered. Each result
  /// has `Program::result_pitch` bytes of both.
  std::size_t results = 0;
  std::size_t outputs = 0;
  std::size_t verdicts = 0;
  std::size_t end = 0;
};

/// Where the tensors of one execution lie.
struct Tensors {
  const void* input;
  /// As many as the program has results.
  std::array<void*, kMaxResults> outputs;
  /// The second operand or the mask.
  const void* other = nullptr;
};

/// The way from the states to one output.
struct Outlet {
  /// Null if plane 0 is the result.
  FinishLoop finish;
  /// Null when that has the output's dtype.
  Converter convert;
  const Movers* movers;
  std::size_t bytes;
  bool swapped;
};

/// A problem, with all that can be decided before its data is seen.
struct Program {
  Program(Op op, const View& input, const Axes& axes, const MutableView& output,
          const Options& options, const KernelTable& table, const Extras& extras = {});

  [[nodiscard]] plan::Split split(int threads) const;

  /// An offset in the first output as one in another.
  [[nodiscard]] std::int64_t offset_in(std::size_t result, std::int64_t offset) const {
    return result == 0 ? offset
                       : offset * static_cast<std::int64_t>(outlets[result].bytes) /
                             static_cast<std::int64_t>(output_bytes);
  }

  /// Elements from one row of the transposed buffer to the next.
  [[nodiscard]] std::size_t transposed_pitch() const;

  Problem problem;
  const KernelTable* table;
  Kernels kernels;
  /// The sizes of an input element, of an element as the kernels read it, and of an output.
  std::size_t input_bytes;
  std::size_t element_bytes;
  std::size_t output_bytes;
  plan::Schedule schedule;

  const Movers* input_movers;
  const Movers* element_movers;
  /// Null when the kernels read the input's own dtype, or the second operand's.
  Converter convert_input;
  Converter convert_other = nullptr;
  std::size_t result_count;
  /// Only that many are set.
  std::array<Outlet, kMaxResults> outlets;

  /// A tile's outputs are not adjacent.
  bool scatters = false;

  /// The whole problem is one fused kernel call, with no buffer on either side.
  bool is_one_call = false;

  /// Bytes read and written, weighted by the kernels' cost.
  std::int64_t work_bytes = 0;
  std::size_t tile_plane_bytes = 0;
  std::size_t tile_bytes = 0;
  std::size_t lane_plane_bytes = 0;
  std::size_t result_pitch = 0;
  /// From the transposed elements to those that are read beside them.
  std::size_t transposed_bytes = 0;
  BufferOffsets buffers;

 private:
  void add_outlets();
  void lay_out_buffers();
};

}  // namespace tenfold::cpu
