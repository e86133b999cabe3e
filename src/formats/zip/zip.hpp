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
  /// Its bytes in the archive, unless it is compressed. Believe them only after `verify`.
  std::optional<std::string_view> stored;

  // Only one thread at a time may call these for the members of an archive.

  /// Its first few bytes, which tell its format.
  std::function<std::string()> head;
  /// Throws unless it has its stated size and checksum.
  std::function<void()> verify;
  /// Does the same, and fills room of that size.
  std::function<void(std::span<std::byte>)> expand;
};

inline bool is_marked(std::string_view file) { return file.starts_with("PK"); }

/// Throws for a member that is encrypted, overlaps another, or claims more than it could expand to,
/// and if the directory leaves one out or gives it another name than its own header does.
std::vector<Member> members_of(std::string_view archive);

}  // namespace tenfold::zip
