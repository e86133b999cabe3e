#pragma once

// How a call with a domain is taken apart. Its choices follow from shapes and strides alone, since
// they shape the order of arithmetic.

#include <string>

#include "core/call.hpp"
#include "plan/nest.hpp"

namespace tenfold::plan {

/// The tensors along the loops of a domain. Strides are in bytes, but those of a carry in states.
struct Along {
  enum Role : std::uint8_t { input, output, second, weights, mask, labels, carry, bias, roles };
};
using SeriesOffsets = Offsets<Along::roles>;
using SeriesLoop = Loop<Along::roles>;
using SeriesNest = Nest<Along::roles>;

/// Those of the labels and of a carry are left 0.
SeriesOffsets strides_along(const Call& call, std::size_t axis);

struct SeriesSchedule {
  SeriesSchedule(const Call& call, const Series& series);

  /// Where a series starts, given its number in `kept`, or in `outer`.
  [[nodiscard]] SeriesOffsets start_of(std::int64_t number) const;
  [[nodiscard]] SeriesOffsets start_of_outer(std::int64_t number) const;
  /// From the start of a series to one of its elements.
  [[nodiscard]] std::int64_t offset_of(std::int64_t place, Along::Role role) const;
  [[nodiscard]] std::string explain(const Call& call, const Series& series) const;

  /// The loops over the series, and those along one. Only groups and whole series may have several
  /// of the second.
  SeriesNest kept;
  SeriesNest steps;
  std::int64_t series_count = 1;

  /// Whether each lane takes a series. If not, the lanes take parts of one series at a time.
  bool by_lanes = false;
  /// If so, whether groups are so few that each row of lanes is merged into its group's in a table.
  bool by_row_tables = false;
  /// For that: the loop of `kept` whose series lie in the lanes, and the others.
  SeriesLoop lanes = {};
  SeriesNest outer;
  /// Otherwise: the few series that are interleaved in memory, and so are scanned together. It is
  /// the first loop of `kept`, or has just one.
  SeriesLoop bundle = {1, {}, 1, 1};
};

}  // namespace tenfold::plan
