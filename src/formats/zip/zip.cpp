#include "formats/zip/zip.hpp"

#include "core/fail.hpp"

#ifdef TENFOLD_HAS_LIBZIP

#include <zip.h>

#include <memory>
#include <utility>

#include "core/interrupt.hpp"
#include "formats/zip/directory.hpp"

namespace tenfold::zip {
namespace {

/// Deflate's greatest ratio.
constexpr std::uint64_t kMostExpansion = 1032;
constexpr std::size_t kHeadBytes = 8;

class Archive {
 public:
  explicit Archive(std::string_view bytes)
      : bytes_(bytes), source_(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr)) {
    archive_.reset(zip_open_from_source(source_, ZIP_RDONLY, nullptr));
    if (archive_) return;
    zip_source_free(source_);
    fail(ErrorCode::bad_file,
         "it begins as a zip archive, such as .npz, but is truncated or damaged");
  }

  [[nodiscard]] std::uint64_t count() const {
    return static_cast<std::uint64_t>(zip_get_num_entries(archive_.get(), 0));
  }

  [[nodiscard]] zip_stat_t entry(std::uint64_t index) const {
    zip_stat_t found = {};
    if (zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &found) != 0) refuse();
    return found;
  }

  /// libzip does not tell where a member lies, but a read of its first byte ends just after that.
  [[nodiscard]] std::string_view bytes_of(const zip_stat_t& entry) const {
    if (entry.comp_size == 0) return bytes_.substr(0, 0);
    char first = 0;
    const File file = open(entry.index, ZIP_FL_COMPRESSED);
    if (zip_fread(file.get(), &first, 1) != 1) refuse();
    return bytes_.substr(static_cast<std::size_t>(zip_source_tell(source_) - 1), entry.comp_size);
  }

  [[nodiscard]] std::string head(std::uint64_t index) const {
    std::string bytes(kHeadBytes, '\0');
    const zip_int64_t count = zip_fread(open(index, 0).get(), bytes.data(), bytes.size());
    if (count < 0) refuse();
    return bytes.substr(0, static_cast<std::size_t>(count));
  }

  /// Reads a whole member in steps. `room_for(first, count)` tells where each goes.
  template <class RoomFor>
  void read(std::uint64_t index, std::size_t size, const RoomFor& room_for) const {
    const File file = open(index, 0);
    bool is_whole = true;
    in_steps(size, [&](std::size_t first, std::size_t count) {
      is_whole =
          is_whole && std::cmp_equal(count, zip_fread(file.get(), room_for(first, count), count));
    });
    // The checksum is tested by the read that finds the end.
    char beyond = 0;
    if (!is_whole || zip_fread(file.get(), &beyond, 1) != 0) {
      fail(ErrorCode::bad_file,
           "it is damaged: it fails its checksum, or does not have its stated {} bytes", size);
    }
  }

 private:
  using File = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

  [[noreturn]] static void refuse() { fail(ErrorCode::bad_file, "the archive is damaged"); }

  [[nodiscard]] File open(std::uint64_t index, zip_flags_t flags) const {
    File file(zip_fopen_index(archive_.get(), index, flags), &zip_fclose);
    if (!file) refuse();
    return file;
  }

  std::string_view bytes_;
  /// The archive owns it.
  zip_source_t* source_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_ = {nullptr, &zip_discard};
};

/// Also gives its bytes as the archive has them.
std::pair<Member, std::string_view> member_at(const std::shared_ptr<const Archive>& archive,
                                              std::uint64_t index) {
  const zip_stat_t entry = archive->entry(index);
  const std::string name = entry.name;
  const bool is_stored = entry.comp_method == ZIP_CM_STORE;
  if (entry.encryption_method != ZIP_EM_NONE || (!is_stored && entry.comp_method != ZIP_CM_DEFLATE))
    fail(ErrorCode::bad_file, "{} is encrypted, or compressed but not by deflate", in_quotes(name));
  const std::string_view own = archive->bytes_of(entry);
  if (own.size() != entry.comp_size ||
      (is_stored ? entry.size != own.size() : entry.size / kMostExpansion > own.size()))
    fail(ErrorCode::bad_file, "the archive states a size for {} that cannot be", in_quotes(name));
  const auto head = [archive, index] { return archive->head(index); };
  const auto verify = [archive, index, size = entry.size] {
    std::vector<std::byte> step;
    archive->read(index, size, [&](std::size_t /*first*/, std::size_t count) {
      step.resize(count);
      return step.data();
    });
  };
  const auto expand = [archive, index](std::span<std::byte> room) {
    archive->read(index, room.size(),
                  [&](std::size_t first, std::size_t /*count*/) { return &room[first]; });
  };
  return {{name, entry.size, is_stored ? std::optional(own) : std::nullopt, head, verify, expand},
          own};
}

}  // namespace

bool is_available() { return true; }

std::vector<Member> members_of(std::string_view archive) {
  const auto opened = std::make_shared<const Archive>(archive);
  std::vector<Member> members;
  std::vector<Placed> places;
  for (std::uint64_t index = 0; index < opened->count(); ++index) {
    check_interrupt();
    auto [member, bytes] = member_at(opened, index);
    places.push_back({member.name, bytes});
    members.push_back(std::move(member));
  }
  check_directory(archive, std::move(places));
  return members;
}

}  // namespace tenfold::zip

#else

namespace tenfold::zip {

bool is_available() { return false; }

std::vector<Member> members_of(std::string_view /*archive*/) {
  fail(ErrorCode::unsupported_op, "this Tenfold reads no zip archives: {}", kHowToGetIt);
}

}  // namespace tenfold::zip

#endif
