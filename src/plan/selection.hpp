#pragma once

// How an order statistic is found. A selected element is the same by any route, so unlike a fold's,
// this plan may follow the machine.

#include <string>

#include "plan/layout.hpp"

namespace tenfold::plan {

enum class Route {
  /// The sets are empty.
  nothing,
  /// Each lane sorts a set.
  networks,
  /// A set is held whole, and partitioned around pivots.
  partitions,
  /// A sample gives a narrow band around each quantile, and one reading keeps what lies in it.
  bands,
  /// Each reading counts one more digit of the keys, until few enough are left to hold.
  digits,
  /// `top_k`: each lane keeps the best of a set in registers.
  insertion,
  /// `top_k`: what passes the k-th best so far is kept, and now and then selected from.
  threshold,
};

/// The bytes of a key: 4, unless the elements have 8.
inline std::int64_t key_bytes(DType dtype) { return size_of(dtype) == 8 ? 8 : 4; }

/// How many ranks of a sample of `samples` a band reaches to each side of the quantile q.
double band_reach(double q, std::int64_t samples);

/// The k-th of the least keys of so many piles is a limit that lets few more than k keys pass. It
/// is 0 if the keys are too few for that to pay.
inline std::int64_t piles_for(std::int64_t k, std::int64_t keys, std::int64_t lanes) {
  const std::int64_t piles = round_up(2 * k, lanes);
  return keys >= std::max<std::int64_t>(4 * piles, 256) ? piles : 0;
}

/// Tiles and chunks are as in a `Schedule`.
struct SelectionSchedule : Layout {
  /// A vector holds `lanes` keys. With `by_digits`, quantiles take that route at any size.
  SelectionSchedule(const Call& call, const Selection& selection, std::int64_t lanes,
                    bool by_digits);

  /// Whether the keys are laid out with a set in each lane.
  [[nodiscard]] bool by_lanes() const {
    return route == Route::networks || route == Route::insertion;
  }
  /// Whether some chunk's lines may be so short that it is gathered by a table of offsets.
  [[nodiscard]] bool tabulates_elements() const;
  [[nodiscard]] std::string explain(const Call& call) const;

  Route route = Route::nothing;
  std::int64_t tiles = 1;
  std::int64_t tile_size = 1;
  std::int64_t chunks = 1;
  std::int64_t chunk_size = 1;

  /// How many elements of each set are sampled first, and how many a band has room for.
  std::int64_t samples = 0;
  std::int64_t band_size = 0;
  /// What a thread may hold of one tile.
  std::int64_t held_bytes = 0;
};

}  // namespace tenfold::plan
