#pragma once

// An arg op gives a place in the whole series. Where it runs on a block or on one group, the places
// that it finds there are renumbered afterwards.

#include <bit>
#include <cstring>

#include "core/call.hpp"

namespace tenfold {

/// Rewrites the results of one output, of a call whose series `defers_places`.
class PlaceWriter {
 public:
  PlaceWriter(const Call& call, std::size_t output)
      : is_real_(is_float(call.outputs[output].dtype)), is_swapped_(call.outputs[output].swapped) {
    if (call.series && call.series->least_count > 0)
      fill_ = call.filling(output, call.series->fill);
  }

  /// `renumbered(place)` gives the place in the whole series.
  template <class Renumbered>
  void renumber(std::byte* result, const Renumbered& renumbered) const {
    const std::uint64_t bits = in_order(read_element<std::uint64_t>(result));
    auto place = is_real_ ? static_cast<std::int64_t>(std::bit_cast<double>(bits))
                          : std::bit_cast<std::int64_t>(bits);
    if (place == kFilledPlace)
      return write_element(in_order(std::bit_cast<std::uint64_t>(fill_)), result);
    if (place < 0) return;
    place = renumbered(place);
    write_element(in_order(is_real_ ? std::bit_cast<std::uint64_t>(static_cast<double>(place))
                                    : std::bit_cast<std::uint64_t>(place)),
                  result);
  }

 private:
  [[nodiscard]] std::uint64_t in_order(std::uint64_t bits) const {
    return is_swapped_ ? __builtin_bswap64(bits) : bits;
  }

  bool is_real_;
  bool is_swapped_;
  Element fill_ = {};
};

}  // namespace tenfold
