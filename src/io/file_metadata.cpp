#include "io/file_metadata.hpp"

#if defined(__APPLE__)
#include <copyfile.h>
#include <fcntl.h>
#else
#include <linux/limits.h>
#include <sys/xattr.h>
#endif
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <string>

namespace tenfold::io {
namespace {

constexpr auto kSameOwner = static_cast<uid_t>(-1);
constexpr auto kSameGroup = static_cast<gid_t>(-1);

#if defined(__APPLE__)

/// False if they could not be copied. The access control list goes with them.
bool copy_extended_attributes(const std::filesystem::path& from, int to) {
  const Descriptor old(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  return old.number() >= 0 &&
         fcopyfile(old.number(), to, nullptr, COPYFILE_ACL | COPYFILE_XATTR) == 0;
}

#else

constexpr const char* kAccessList = "system.posix_acl_access";

/// These are about the old contents, so Linux too drops or renews them when a file is written.
bool vouches_for_contents(std::string_view name) {
  return name == "security.capability" || name == "security.ima" || name == "security.evm";
}

/// False if the file has an access control list that could not be copied.
bool copy_extended_attributes(const std::filesystem::path& from, int to) {
  // A new file gets its folder's default list, which the old one may not have had.
  fremovexattr(to, kAccessList);
  std::string list(XATTR_LIST_MAX, '\0');
  list.resize(static_cast<std::size_t>(
      std::max<ssize_t>(listxattr(from.c_str(), list.data(), list.size()), 0)));
  std::istringstream names(list);
  std::string value(XATTR_SIZE_MAX, '\0');
  bool kept_access_list = true;
  for (std::string name; std::getline(names, name, '\0');) {
    if (vouches_for_contents(name)) continue;
    const ssize_t size = getxattr(from.c_str(), name.c_str(), value.data(), value.size());
    const bool copied = size >= 0 && fsetxattr(to, name.c_str(), value.data(),
                                               static_cast<std::size_t>(size), 0) == 0;
    if (name == kAccessList) kept_access_list = copied;
  }
  return kept_access_list;
}

#endif

}  // namespace

void copy_metadata(const std::filesystem::path& from, const Descriptor& to) {
  struct stat old = {};
  if (stat(from.c_str(), &old) != 0) return;
  // Any member of a group may give a file to it, but only root may give one to another user.
  const bool kept_group = fchown(to.number(), kSameOwner, old.st_gid) == 0;
  const bool kept_access_list = copy_extended_attributes(from, to.number());
  mode_t mode = old.st_mode & ALLPERMS;
  if (!kept_group || !kept_access_list) {
    // The group's bits would now apply to other users, who get no more than everyone has.
    const mode_t as_everyone = (mode & S_IRWXO) << 3U;
    mode &= ~(S_ISGID | (S_IRWXG & ~as_everyone));
  }
  fchmod(to.number(), mode & ACCESSPERMS);
  // The owner changes last, since it takes away the right to the steps above. Changing it clears
  // the set-ID bits, so they follow.
  if (fchown(to.number(), old.st_uid, kSameGroup) == 0) fchmod(to.number(), mode);
}

}  // namespace tenfold::io
