#pragma once

#include "io/mapped_file.hpp"

namespace tenfold::io {

/// Gives an open file the owner, group, permissions, access control list and extended attributes of
/// the one at `from`, as far as the process and the file system may. What cannot be kept never
/// opens the file to more users.
void copy_metadata(const std::filesystem::path& from, const Descriptor& to);

}  // namespace tenfold::io
