#include "formats/zip/directory.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"

namespace tenfold::zip {
namespace {

constexpr std::string_view kHeaderMark = "PK\3\4";
constexpr std::string_view kDirectoryMark = "PK\1\2";

std::size_t uint16_at(std::string_view bytes, std::size_t at) {
  return static_cast<unsigned char>(bytes[at]) +
         std::size_t{256} * static_cast<unsigned char>(bytes[at + 1]);
}

struct Header {
  std::string_view name;
  /// The same, unless an extra field gives it in UTF-8. libzip then prefers that.
  std::string_view unicode_name;
};

/// Finds the next header, past any data descriptor or padding, and leaves what follows it.
Header take_header(std::string_view& rest) {
  constexpr std::size_t kNameLengthAt = 26, kExtraLengthAt = 28, kFixedBytes = 30;
  constexpr std::size_t kUnicodePath = 0x7075, kFieldStart = 4, kUnicodeNameAt = 9;
  const auto take = [&](std::size_t size) {
    if (size > rest.size()) fail(ErrorCode::bad_file, "the header of a member is damaged");
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  };
  take(rest.find(kHeaderMark));
  const std::string_view fixed = take(kFixedBytes);
  const std::string_view name = take(uint16_at(fixed, kNameLengthAt));
  Header header = {name, name};
  for (std::string_view extra = take(uint16_at(fixed, kExtraLengthAt));
       extra.size() >= kFieldStart;) {
    const std::string_view field = extra.substr(0, kFieldStart + uint16_at(extra, 2));
    if (uint16_at(field, 0) == kUnicodePath && field.size() > kUnicodeNameAt)
      header.unicode_name = field.substr(kUnicodeNameAt);
    extra.remove_prefix(field.size());
  }
  return header;
}

[[noreturn]] void refuse_unlisted(const Header& header) {
  fail(ErrorCode::bad_file, "the archive is damaged: its directory does not match its member {}",
       in_quotes(header.name));
}

}  // namespace

void check_directory(std::string_view archive, std::vector<Placed> members) {
  std::multiset<std::string, std::less<>> empty;
  for (const Placed& member : members) {
    if (member.bytes.empty()) empty.insert(member.name);
  }
  std::erase_if(members, [](const Placed& member) { return member.bytes.empty(); });
  std::ranges::sort(members, {}, [](const Placed& member) { return member.bytes.data(); });
  const auto pass_empty = [&](const Header& header) {
    auto found = empty.find(header.name);
    if (found == empty.end()) found = empty.find(header.unicode_name);
    if (found == empty.end()) refuse_unlisted(header);
    empty.erase(found);
  };

  std::size_t next = 0;
  for (const Placed& member : members) {
    const auto start = static_cast<std::size_t>(member.bytes.data() - archive.data());
    if (start < next) fail(ErrorCode::bad_file, "the archive's members overlap");
    std::string_view before = archive.substr(next, start - next);
    Header header = take_header(before);
    for (; !before.empty(); header = take_header(before)) pass_empty(header);
    if (member.name != header.name && member.name != header.unicode_name) refuse_unlisted(header);
    next = start + member.bytes.size();
  }
  std::string_view after = archive.substr(next);
  while (after.find(kHeaderMark) < after.find(kDirectoryMark)) pass_empty(take_header(after));
  if (!empty.empty())
    fail(ErrorCode::bad_file, "the archive is damaged: it lacks {}", in_quotes(*empty.begin()));
}

}  // namespace tenfold::zip
