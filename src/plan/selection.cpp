#include "plan/selection.hpp"

#include <cmath>

#include "core/text.hpp"
#include "plan/selection_tuning.hpp"

namespace tenfold::plan {
namespace {

using namespace tuning;

/// Makes boxes of about `room` places, which grow outward from the innermost loop.
void cut(AxisNest& loops, std::int64_t room, std::int64_t multiple = 1) {
  for (AxisLoop& loop : loops) {
    loop.cut_evenly(std::max<std::int64_t>(room, 1), std::exchange(multiple, 1));
    room = loop.blocks == 1 ? room / loop.extent : 1;
  }
}

class SelectionPlanner {
 public:
  SelectionPlanner(SelectionSchedule& schedule, const Call& call, const Selection& selection,
                   std::int64_t lanes)
      : s_(schedule),
        selection_(selection),
        lanes_(lanes),
        input_size_(static_cast<std::int64_t>(size_of(call.input.dtype))),
        key_size_(key_bytes(call.input.dtype)),
        length_(call.space.set_size),
        sets_(call.space.set_count),
        is_weighted_(call.weight.has_value()),
        is_columns_(s_.kept[0].extent > 1 && s_.kept[0].depth() < s_.reduced[0].depth()),
        widest_(is_columns_ ? std::min(s_.kept[0].extent, kSelectedRowBytes / key_size_) : 1) {}

  void plan_quantiles() {
    const std::int64_t longest =
        lanes_ * kNetworkLengthPerLane * (is_columns_ || selection_.results > 1 ? 2 : 1);
    if (!is_weighted_ && length_ <= longest && (4 * sets_ >= lanes_ || length_ <= lanes_))
      return plan_in_lanes(Route::networks, length_);
    if (length_ > kLongestHeldSet && !is_weighted_ && selection_.results <= kMostBands &&
        plan_bands())
      return;
    // A set's keys need room to be packed and to be partitioned, and a weight takes more.
    const std::int64_t held =
        (kHeldKeyBytes + kHeldBytesPerQuantile * selection_.results) /
        ((is_weighted_ ? 40 : key_size_ + input_size_) + (s_.tabulates_elements() ? 8 : 0)) /
        length_;
    if (held < std::min(widest_, kLineBytes / input_size_ / 2) || held == 0) return plan_digits();
    s_.route = Route::partitions;
    cut(s_.kept, std::min({held, sets_in_cache(), sets_finished_together()}));
    cut(s_.reduced, length_);
  }

  void plan_digits() {
    plan_in_chunks(Route::digits,
                   std::min({widest_, kLineBytes / input_size_, 16 * kKiB / selection_.results}));
  }

  void plan_top_k() {
    const std::int64_t k = selection_.results;
    const bool has_many_tiles =
        is_columns_ && sets_ >= 4 * kSelectedRowBytes / key_size_ && length_ < 1LL << 31U;
    if (k <= kMostInserted && 2 * sets_ >= lanes_ &&
        (length_ <= kLongestInsertedRow || has_many_tiles))
      return plan_in_lanes(Route::insertion,
                           is_columns_ ? std::min<std::int64_t>(length_, kMaxShortRows) : length_);
    if (length_ <= kKeyTileBytes / key_size_) {
      s_.route = Route::threshold;
      cut(s_.kept, sets_in_cache());
      return cut(s_.reduced, length_);
    }
    plan_in_chunks(Route::threshold, std::min(widest_, kHeldKeyBytes / 32 / k));
    if (piles_for(k, s_.reduced.largest_box(), lanes_) == 0)
      s_.samples = std::clamp<std::int64_t>(length_ / 1024, 64, 4096);
  }

 private:
  /// The whole sets whose keys stay in L1, but enough columns to fill two cache lines.
  [[nodiscard]] std::int64_t sets_in_cache() const {
    return std::max(kKeyTileBytes / key_size_ / length_,
                    std::min(widest_, 2 * kLineBytes / input_size_));
  }

  /// The sets whose results are few enough to finish together.
  [[nodiscard]] std::int64_t sets_finished_together() const { return kKiB / selection_.results; }

  [[nodiscard]] std::int64_t held_bytes(std::int64_t sets) const {
    const double tile_bytes =
        static_cast<double>(sets * input_size_) * static_cast<double>(length_);
    return kHeldKeyBytes + static_cast<std::int64_t>(kHeldShareOfInput * tile_bytes);
  }

  void plan_in_lanes(Route route, std::int64_t chunk) {
    s_.route = route;
    const std::int64_t wanted = std::max(kKeyTileBytes / key_size_ / chunk, widest_);
    const std::int64_t most =
        route == Route::networks ? std::max(sets_finished_together(), 4 * lanes_) : wanted;
    cut(s_.kept,
        std::max(std::min(wanted, selection_.results > kKiB / 4 ? lanes_ : most) / lanes_,
                 std::int64_t{1}) *
            lanes_,
        lanes_);
    cut(s_.reduced, chunk);
  }

  void plan_in_chunks(Route route, std::int64_t sets) {
    s_.route = route;
    cut(s_.kept, sets);
    sets = s_.kept.largest_box();
    cut(s_.reduced, (sets > 1 ? kKeyColumnsBytes : kKeyTileBytes) / key_size_ / sets, lanes_);
    s_.held_bytes = held_bytes(sets);
  }

  /// Takes the widest tile whose samples and bands fit. A larger sample gives narrower bands.
  bool plan_bands() {
    const auto length = static_cast<double>(length_);
    const auto usual = static_cast<std::int64_t>(std::cbrt(length * length) / 2);
    for (std::int64_t sets = widest_; sets > 0; sets /= 2) {
      for (s_.samples = usual; s_.samples <= length_ / 16; s_.samples *= 2) {
        double ranks = 0;
        for (const double q : selection_.quantiles)
          ranks = std::max(ranks, 2 * band_reach(q, s_.samples) + 2);
        // The gaps between a sample's elements vary too.
        ranks += kBandDeviations * std::sqrt(ranks) + 8;
        s_.band_size = static_cast<std::int64_t>(ranks * length / static_cast<double>(s_.samples));
        const std::int64_t keys =
            std::max((sets * selection_.results + 1) * s_.band_size, (sets + 1) * s_.samples);
        if (keys * key_size_ > held_bytes(sets)) continue;
        plan_in_chunks(Route::bands, sets);
        return true;
      }
    }
    return false;
  }

  SelectionSchedule& s_;
  const Selection& selection_;
  std::int64_t lanes_;
  std::int64_t input_size_;
  std::int64_t key_size_;
  std::int64_t length_;
  std::int64_t sets_;
  bool is_weighted_;
  bool is_columns_;
  /// The sets that share a stretch of memory worth reading at once.
  std::int64_t widest_;
};

const char* route_name(Route route) {
  switch (route) {
    case Route::nothing:
      break;
    case Route::networks:
      return "a sorting network in each lane";
    case Route::partitions:
      return "partitions";
    case Route::bands:
      return "bands from a sample";
    case Route::digits:
      return "counts of digits";
    case Route::insertion:
      return "insertion in each lane";
    case Route::threshold:
      return "a threshold";
  }
  return "none";
}

}  // namespace

double band_reach(double q, std::int64_t samples) {
  return kBandDeviations * std::sqrt(static_cast<double>(samples) * q * (1 - q)) + 5;
}

SelectionSchedule::SelectionSchedule(const Call& call, const Selection& selection,
                                     std::int64_t lanes, bool by_digits)
    : Layout(call) {
  if (call.space.set_count == 0 || selection.results == 0) {
    tiles = 0;
    return;
  }
  SelectionPlanner planner(*this, call, selection, lanes);
  if (call.space.set_size == 0) {
    cut(kept, kKiB / selection.results);
  } else if (selection.gives_indices) {
    planner.plan_top_k();
  } else {
    by_digits ? planner.plan_digits() : planner.plan_quantiles();
  }
  tiles = kept.boxes();
  tile_size = kept.largest_box();
  chunks = reduced.boxes();
  chunk_size = reduced.largest_box();
}

bool SelectionSchedule::tabulates_elements() const {
  return by_lanes() || chunks > 1 || reduced[0].extent < kMinPackedLine;
}

std::string SelectionSchedule::explain(const Call& call) const {
  return formatted(
      "{} of {}{} -> {}\n"
      "  route:   {}\n"
      "  tiles:   {}, of up to {} sets\n"
      "  chunks:  {}, of up to {} elements for each set\n",
      call.name, name_of(call.input.dtype), to_string(call.space.shape),
      name_of(call.outputs[0].dtype), route_name(route), tiles, tile_size, chunks, chunk_size);
}

}  // namespace tenfold::plan
