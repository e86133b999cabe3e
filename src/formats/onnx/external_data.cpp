#include "formats/onnx/external_data.hpp"

#include <charconv>

#include "core/fail.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/onnx/wire.hpp"

namespace tenfold::onnx {
namespace {

namespace fs = std::filesystem;

std::size_t parse_size(std::string_view key, std::string_view text) {
  std::size_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.end()) {
    fail(ErrorCode::bad_file, "the {} of its external data is {}, which is no size", key,
         in_quotes(text));
  }
  return value;
}

bool climbs_out(const fs::path& relative) { return relative.empty() || *relative.begin() == ".."; }

}  // namespace

ExternalData::ExternalData(const std::optional<fs::path>& model) {
  if (model) model_ = fs::absolute(*model);
}

const io::MappedFile& ExternalData::open(std::string_view location) {
  if (location.empty() || location.find('\0') != std::string_view::npos) {
    fail(ErrorCode::bad_file, "its external data has no usable location");
  }
  if (!model_) {
    fail(ErrorCode::bad_file, "its data is in the file {}, so the model must be loaded from a path",
         in_quotes(location));
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (const auto found = files_.find(relative); found != files_.end()) return *found->second;

  const auto outside = [&] {
    fail(ErrorCode::bad_file, "its external data {} lies outside the model's folder",
         in_quotes(location));
  };
  if (relative.is_absolute() || climbs_out(relative)) outside();
  std::error_code error;
  const fs::path real = fs::canonical(model_->parent_path() / relative, error);
  if (error) {
    fail(ErrorCode::io, "its external data {} is missing from the model's folder: {}",
         in_quotes(location), error.message());
  }
  // A download cache links both the model and its data into one folder of blobs.
  if (climbs_out(real.lexically_relative(fs::canonical(model_->parent_path()))) &&
      climbs_out(real.lexically_relative(fs::canonical(*model_).parent_path()))) {
    outside();
  }
  return *(files_[relative] = loader_.load(real));
}

std::string_view ExternalData::bytes_of(std::string_view tensor, std::optional<std::size_t> size) {
  std::string_view location;
  std::size_t offset = 0;
  std::optional<std::size_t> length;
  for (Fields entry(tensor); entry.next(TensorField::external_data);) {
    const std::string_view key = bytes_in(entry.bytes(), EntryField::key);
    const std::string_view value = bytes_in(entry.bytes(), EntryField::value);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_size(key, value);
    if (key == "length") length = parse_size(key, value);
  }
  const std::string_view file = open(location).text();
  if (io::is_git_lfs_pointer(file)) {
    fail(ErrorCode::bad_file, "its external data {} {}", in_quotes(location), io::kGitLfsAdvice);
  }
  // Some writers give 0 for "as much as it needs".
  const std::size_t needed = length.value_or(0) > 0 ? length.value_or(0) : size.value_or(0);
  if (offset > file.size() || needed > file.size() - offset) {
    fail(ErrorCode::bad_file,
         "it needs {} bytes from offset {} of its external data {}, which has only {}", needed,
         offset, in_quotes(location), file.size());
  }
  return file.substr(offset, needed);
}

std::list<io::NewFile> ExternalData::copy_beside(const fs::path& target) const {
  std::list<io::NewFile> copies;
  const fs::path own_folder = model_.value_or(fs::path()).parent_path();
  for (const auto& [relative, file] : files_) {
    const fs::path to = target.parent_path() / relative;
    std::error_code absent;
    if (relative == target.filename() || fs::equivalent(own_folder / relative, target, absent)) {
      fail(ErrorCode::io, "{}: the model's external data has that name", target.string());
    }
    if (fs::exists(to)) {
      if (file->maps(to) || io::MappedFile(to).text() == file->text()) continue;
      fail(ErrorCode::io,
           "{}: the model's external data goes there, but a different file has that name; remove "
           "it, or save to another folder",
           printable(to.string()));
    }
    if (relative.has_parent_path()) fs::create_directories(to.parent_path());
    io::NewFile& copy = copies.emplace_back(to);
    copy.append(file->text());
    copy.finish();
  }
  return copies;
}

}  // namespace tenfold::onnx
