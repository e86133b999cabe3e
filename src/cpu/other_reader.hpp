#pragma once

#include <array>

#include "cpu/program.hpp"

namespace tenfold::cpu {

/// The part of one loop that lies in a leaf.
struct Extent {
  Extent() = default;
  Extent(const plan::Loop& loop, std::int64_t extent)
      : count(static_cast<std::size_t>(extent)),
        stride(loop.stride),
        step(loop.step),
        other(loop.other) {}

  std::size_t count = 1;
  std::ptrdiff_t stride = 0;
  std::int64_t step = 0;
  std::ptrdiff_t other = 0;
};

/// Lays a second operand or a mask beside a block of the input, as `Kernels::pairing` says.
class OtherReader {
 public:
  /// Outermost first.
  using Extents = std::array<Extent, 4>;

  OtherReader(const Program& program, const Tensors& tensors, std::byte* scratch)
      : program_(program), data_(static_cast<const std::byte*>(tensors.other)), scratch_(scratch) {}

  [[nodiscard]] const std::byte* data() const { return data_; }
  [[nodiscard]] bool is_read_by_loops() const {
    return program_.kernels.pairing == Pairing::operand ||
           program_.kernels.pairing == Pairing::marks;
  }
  static const std::byte* beside(const std::byte* element, const Constants& constants) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the two lie in different objects.
    return reinterpret_cast<const std::byte*>(reinterpret_cast<std::uintptr_t>(element) +
                                              constants.other);
  }

  /// The constants for a call on `block`, which is dense if the schedule packs, and may be
  /// redirected. They are `given` if there is nothing to pair it with, and otherwise in `room`.
  const Constants& pair(std::int64_t offset, const Extents& extents, Columns& block,
                        const Constants& given, Constants& room) {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it spares tiny tiles a copy.
    if (program_.kernels.pairing == Pairing::none) return given;
    room = given;
    pair(data_ + offset, extents, block, room);
    return room;
  }

  /// The same, when the caller has filled the packed buffer.
  void pair_packed(Columns& block, Constants& constants);

 private:
  void pair(const std::byte* start, const Extents& extents, Columns& block, Constants& constants);
  [[nodiscard]] const std::byte* dense(const std::byte* start, const Extents& extents) const;
  [[nodiscard]] const std::byte* formatted(const std::byte* dense, std::size_t count) const;
  void attach(const std::byte* formatted, Columns& block, Constants& constants) const;

  const Program& program_;
  const std::byte* data_;
  std::byte* scratch_;
  /// The block that was prepared last. A broadcast operand gives the same one again and again.
  const std::byte* last_start_ = nullptr;
  std::array<std::size_t, 4> last_counts_ = {};
  const std::byte* last_ = nullptr;
};

}  // namespace tenfold::cpu
