#pragma once

// An archive names each member twice: in a header before its bytes, and in the directory at the
// end. No checksum covers either, so only a comparison shows damage to them.

#include <string>
#include <string_view>
#include <vector>

namespace tenfold::zip {

/// What the directory says of a member.
struct Placed {
  std::string name;
  /// As the archive has them. If there are none, their place is not known.
  std::string_view bytes;
};

/// Throws unless the headers in the archive are those of just these members, and none overlap.
/// libzip's ZIP_CHECKCONS does not look for a member that the directory lacks, and refuses sound
/// archives, such as one with a name that occurs twice.
void check_directory(std::string_view archive, std::vector<Placed> members);

}  // namespace tenfold::zip
