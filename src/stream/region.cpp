#include "stream/region.hpp"

#include <algorithm>

namespace tenfold::stream {

bool Region::operator==(const Region& other) const {
  return has_the_place_ == other.has_the_place_ && band_count_ == other.band_count_ &&
         std::ranges::equal(bands_, other.bands_, [](const Band& a, const Band& b) {
           return a.first == b.first && a.end == b.end && a.within == b.within;
         });
}

std::size_t Region::bytes() const { return band_count_ * sizeof(Band); }

std::size_t Region::band_from(std::int64_t index) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(bands_, index, {}, &Band::end) -
                                  bands_.begin());
}

bool Region::meets(const Box& box, std::size_t axis) const {
  if (axis == box.first.size()) return has_the_place_;
  for (std::size_t i = band_from(box.first[axis]);
       i < bands_.size() && bands_[i].first < box.end[axis]; ++i) {
    if (bands_[i].within.meets(box, axis + 1)) return true;
  }
  return false;
}

void Region::cut_at(std::int64_t index) {
  const std::size_t i = band_from(index);
  if (i == bands_.size() || bands_[i].first >= index) return;
  Band lower = {bands_[i].first, index, bands_[i].within};
  band_count_ += 1 + lower.within.band_count_;
  bands_.insert(bands_.begin() + static_cast<std::ptrdiff_t>(i), std::move(lower));
  bands_[i + 1].first = index;
}

void Region::add(const Box& box, std::size_t axis) {
  if (axis == box.first.size()) {
    has_the_place_ = true;
    return;
  }
  const std::int64_t end = box.end[axis];
  cut_at(box.first[axis]);
  cut_at(end);
  const auto at = [this](std::size_t i) { return bands_.begin() + static_cast<std::ptrdiff_t>(i); };
  const auto join_to_the_one_before = [&](std::size_t i) {
    if (i == 0 || i == bands_.size() || bands_[i - 1].end != bands_[i].first ||
        bands_[i - 1].within != bands_[i].within)
      return false;
    bands_[i - 1].end = bands_[i].end;
    band_count_ -= 1 + bands_[i].within.band_count_;
    bands_.erase(at(i));
    return true;
  };
  std::size_t i = band_from(box.first[axis]);
  for (std::int64_t next = box.first[axis]; next < end;) {
    if (i == bands_.size() || bands_[i].first > next) {
      bands_.insert(at(i), {next, i < bands_.size() ? std::min(bands_[i].first, end) : end, {}});
      ++band_count_;
    }
    Region& within = bands_[i].within;
    band_count_ -= within.band_count_;
    within.add(box, axis + 1);
    band_count_ += within.band_count_;
    next = bands_[i].end;
    if (!join_to_the_one_before(i)) ++i;
  }
  join_to_the_one_before(i);
}

void Region::for_each_box(const std::function<void(const Box&)>& visit) const {
  visit_boxes({}, visit);
}

void Region::visit_boxes(const Box& outer, const std::function<void(const Box&)>& visit) const {
  if (has_the_place_) visit(outer);
  for (const Band& band : bands_) {
    Box box = outer;
    box.first.push_back(band.first);
    box.end.push_back(band.end);
    band.within.visit_boxes(box, visit);
  }
}

}  // namespace tenfold::stream
