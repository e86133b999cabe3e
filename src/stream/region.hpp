#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "tenfold/dims.hpp"

namespace tenfold::stream {

/// Some places of an array, as the chunks so far cover them. Chunks that join up take no more room
/// than one, in whatever order they come.
class Region {
 public:
  /// The places from `first` to just before `end` along each axis. It is not empty.
  struct Box {
    Dims first;
    Dims end;
  };

  [[nodiscard]] bool meets(const Box& box) const { return meets(box, 0); }
  /// The box must not meet the region.
  void add(const Box& box) { add(box, 0); }
  /// Calls `visit` for boxes that make up the region, in row-major order.
  void for_each_box(const std::function<void(const Box&)>& visit) const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  /// Adjacent indices of one axis, at each of which the later axes have the same region.
  struct Band;

  [[nodiscard]] bool meets(const Box& box, std::size_t axis) const;
  void add(const Box& box, std::size_t axis);
  void visit_boxes(const Box& outer, const std::function<void(const Box&)>& visit) const;
  /// The number of the first band that ends after this index.
  [[nodiscard]] std::size_t band_from(std::int64_t index) const;
  void cut_at(std::int64_t index);
  bool operator==(const Region& other) const;

  /// They ascend. Two that touch have different regions within them.
  std::vector<Band> bands_;
  /// After the last axis there are no bands, and just one place.
  bool has_the_place_ = false;
  /// Of all the axes from this one on.
  std::size_t band_count_ = 0;
};

struct Region::Band {
  std::int64_t first;
  std::int64_t end;
  Region within;
};

}  // namespace tenfold::stream
