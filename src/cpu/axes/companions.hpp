#pragma once

#include <array>

#include "cpu/axes/program.hpp"

namespace tenfold::cpu {

/// The part of one loop that lies in a piece.
struct Extent {
  Extent() = default;
  Extent(const plan::AxisLoop& loop, std::int64_t extent)
      : count(static_cast<std::size_t>(extent)), strides(loop.strides) {}

  [[nodiscard]] std::ptrdiff_t stride() const { return strides[plan::kInput]; }
  [[nodiscard]] std::int64_t index_step() const { return strides[plan::kIndex]; }

  std::size_t count = 1;
  plan::AxisOffsets strides = {};
};

/// Lays out the input's *companions*, the second operand and the mask, as the loops read them
/// beside its elements. An element that does not count is replaced by a neutral value, unless the
/// loops read the mask's marks themselves.
class Companions {
 public:
  /// Outermost first.
  using Extents = std::array<Extent, 4>;

  Companions(const Program& program, const Inputs& inputs, std::byte* scratch)
      : program_(program), inputs_(inputs), scratch_(scratch) {}

  /// Sets `block.beside`. The block lies at `offsets`, or is a dense copy if the schedule packs,
  /// and may be redirected to a buffer.
  void attach(const Stage& stage, const plan::AxisOffsets& offsets, const Extents& extents,
              Columns& block);
  /// The same, when the caller has filled the companions' packed buffers.
  void attach_packed(const Stage& stage, Columns& block) const;

  [[nodiscard]] const std::byte* data_of(plan::Role role) const {
    return static_cast<const std::byte*>(role == plan::kOther ? inputs_.second : inputs_.mask);
  }
  [[nodiscard]] std::byte* packed_buffer_of(plan::Role role) const {
    return scratch_ +
           (role == plan::kOther ? program_.buffers.other.packed : program_.buffers.mask);
  }

 private:
  /// The block of a companion that was prepared last. A broadcast one gives it again and again.
  struct Prepared {
    const Stage* stage = nullptr;
    const std::byte* start = nullptr;
    std::array<std::size_t, 4> counts = {};
    const std::byte* elements = nullptr;
  };

  [[nodiscard]] const std::byte* dense(plan::Role role, const Operand& operand,
                                       const std::byte* start, const Extents& extents) const;
  [[nodiscard]] const std::byte* as_read(const Stage& stage, plan::Role role,
                                         const std::byte* dense, std::size_t count) const;
  const std::byte* prepare(const Stage& stage, plan::Role role, const plan::AxisOffsets& offsets,
                           const Extents& extents);
  Companion broadcast(const Stage& stage, const plan::AxisOffsets& offsets, Extents extents);
  void filter(const Stage& stage, const std::byte* other, const std::byte* mask,
              Columns& block) const;

  const Program& program_;
  const Inputs& inputs_;
  std::byte* scratch_;
  std::array<Prepared, 2> prepared_;
};

}  // namespace tenfold::cpu
