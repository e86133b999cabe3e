#pragma once

// Zip archives, such as .npz, through libzip.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::zip {

/// False if Tenfold was built without libzip. Reading an archive then throws, with this advice.
bool is_available();
inline constexpr const char* kHowToGetIt =
    "build Tenfold again with a network, or with libzip installed (on Debian or Ubuntu: apt "
    "install libzip-dev)";

struct Member {
  std::string name;
  std::uint64_t size;
  /// Its bytes in the archive, unless it is compressed.
  std::optional<std::string_view> stored;
  /// Fills room of that size, and throws if the member does not have just those bytes. Only one
  /// thread at a time may expand the members of an archive.
  std::function<void(std::span<std::byte>)> expand;
};

inline bool is_marked(std::string_view file) { return file.starts_with("PK"); }

/// Throws for a member that is encrypted, overlaps another, or claims more than it could expand to.
std::vector<Member> members_of(std::string_view archive);

}  // namespace tenfold::zip
