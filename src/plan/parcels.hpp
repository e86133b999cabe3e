#pragma once

// Plans a normalisation. Its sets are cut into *parcels* that stay in the cache while their factors
// are found and applied. Only shapes, strides and dtypes decide them.

#include "core/call.hpp"
#include "plan/nest.hpp"

namespace tenfold::plan {

/// The tensors along the loops of a normalisation. The factors' strides are in elements, and the
/// others' in bytes.
enum EpilogueRole : std::uint8_t {
  kTarget,
  kSource,
  kWeight,
  kBias,
  kEpilogueMask,
  kFactor,
  kEpilogueRoles
};
using EpilogueNest = Nest<kEpilogueRoles>;

/// The loops of one parcel.
struct ParcelLayout {
  /// Innermost first and not merged. A reduced loop is one along which the factors do not move. If
  /// the parcel is buffered, the source and the target are both the buffer.
  EpilogueNest loops;
  /// For a buffered parcel: from the buffer, in elements, to the input and to the output.
  Nest<2> copy_in;
  Nest<2> copy_out;
  std::int64_t buffer_elements = 0;
};

struct Parcels {
  /// `element_bytes` is the size of what the formulas compute in.
  Parcels(const Call& call, std::int64_t element_bytes, bool converts);

  /// The layout of the parcels that have this one's extents.
  [[nodiscard]] ParcelLayout layout_of(const Box<kEpilogueRoles>& block) const;

  /// In the order of the output's memory. The boxes of `kept` are the parcels.
  EpilogueNest kept;
  EpilogueNest reduced;
  std::int64_t element_bytes;
  std::int64_t set_size;
  std::int64_t block_bytes = 0;
  /// The innermost loop is too short for vectors, so the buffer has a longer one innermost.
  bool transposes = false;
  /// Each parcel is copied to a buffer, normalised there, and copied out.
  bool is_buffered = false;

 private:
  void cut_blocks(std::int64_t most_bytes);
};

}  // namespace tenfold::plan
