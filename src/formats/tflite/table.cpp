#include "formats/tflite/table.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace tenfold::tflite {
namespace {

using Offset = flatbuffers::uoffset_t;

/// Tables lie in the first 2 GiB. Only buffers that are stored by offset lie beyond.
constexpr std::size_t kReach = (std::size_t{1} << 31U) - 2;

const std::uint8_t* start_of(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

}  // namespace

File::File(std::string_view bytes)
    : bytes_(bytes),
      verifier_(start_of(bytes), std::min(bytes.size(), kReach), 2, ~Offset{0}),
      budget_(4 * bytes.size()) {}

void File::check(bool verified) const {
  if (!verified)
    fail(ErrorCode::bad_file,
         "it is truncated or damaged: it is marked as TFLite, but its tables do not fit in its {} "
         "bytes",
         bytes_.size());
}

void File::spend(std::size_t bytes) {
  if (bytes > budget_)
    fail(ErrorCode::limit_exceeded,
         "its tables overlap so much that they stand for over 4 times its size");
  budget_ -= bytes;
}

Table Table::root_of(File& file) {
  const Offset offset = file.verifier_.VerifyOffset(0);
  file.check(offset != 0);
  return {&file, start_of(file.bytes_) + offset};
}

Table::Table(File* file, const std::uint8_t* start)
    : file_(file), table_(reinterpret_cast<const flatbuffers::Table*>(start)) {
  if (present())
    file_->check(table_->VerifyTableStart(file_->verifier_) && file_->verifier_.EndTable());
}

const std::uint8_t* Table::follow(int slot) const {
  if (!present()) return nullptr;
  file_->check(table_->VerifyOffset(file_->verifier_, offset_of(slot)));
  return table_->GetPointer<const std::uint8_t*>(offset_of(slot));
}

std::string_view Table::items(int slot, std::size_t size) const {
  const std::uint8_t* vector = follow(slot);
  if (vector == nullptr) return {};
  file_->check(file_->verifier_.VerifyVectorOrString(vector, size));
  return {reinterpret_cast<const char*>(vector) + sizeof(Offset),
          flatbuffers::ReadScalar<Offset>(vector) * size};
}

std::string_view Table::counted_items(int slot, std::size_t size) const {
  const std::string_view found = items(slot, size);
  if (present()) file_->spend(found.size());
  return found;
}

std::vector<Table> Table::tables(int slot) const {
  const std::string_view offsets = counted_items(slot, sizeof(Offset));
  std::vector<Table> found;
  for (const std::uint8_t* at = start_of(offsets); at != start_of(offsets) + offsets.size();
       at += sizeof(Offset)) {
    const Offset offset = file_->verifier_.VerifyOffset(at, 0);
    file_->check(offset != 0);
    found.push_back({file_, at + offset});
  }
  return found;
}

}  // namespace tenfold::tflite
