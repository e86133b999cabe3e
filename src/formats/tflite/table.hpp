#pragma once

// FlatBuffers tables without generated code. Each field passes the library's verifier before it is
// read, and damage is an `Error`.

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <string_view>
#include <vector>

namespace tenfold::tflite {

class File {
 public:
  explicit File(std::string_view bytes);

 private:
  friend class Table;
  void check(bool verified) const;
  /// Tables may share their parts, so a small file could stand for a huge graph.
  void spend(std::size_t bytes);

  std::string_view bytes_;
  flatbuffers::Verifier verifier_;
  std::size_t budget_;
};

/// An absent table has the default of every field. Slots count from 0.
class Table {
 public:
  Table() = default;
  static Table root_of(File& file);

  [[nodiscard]] bool present() const { return table_ != nullptr; }

  template <class T>
  [[nodiscard]] T scalar(int slot, T otherwise = {}) const {
    if (!present()) return otherwise;
    file_->check(table_->VerifyField<T>(file_->verifier_, offset_of(slot), sizeof(T)));
    return table_->GetField<T>(offset_of(slot), otherwise);
  }
  [[nodiscard]] bool flag(int slot) const { return scalar<std::uint8_t>(slot) != 0; }

  template <class T, class As = T>
  [[nodiscard]] std::vector<As> numbers(int slot) const {
    const std::string_view items = counted_items(slot, sizeof(T));
    std::vector<T> values(items.size() / sizeof(T));
    if (!items.empty()) std::memcpy(values.data(), items.data(), items.size());
    return {values.begin(), values.end()};
  }
  [[nodiscard]] std::vector<std::int64_t> integers(int slot) const {
    return numbers<std::int32_t, std::int64_t>(slot);
  }
  [[nodiscard]] std::string_view text(int slot) const { return counted_items(slot, 1); }
  /// The same for weights, which many tensors may share.
  [[nodiscard]] std::string_view bytes(int slot) const { return items(slot, 1); }

  [[nodiscard]] Table table(int slot) const { return {file_, follow(slot)}; }
  [[nodiscard]] std::vector<Table> tables(int slot) const;

 private:
  Table(File* file, const std::uint8_t* start);
  static flatbuffers::voffset_t offset_of(int slot) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot));
  }
  [[nodiscard]] const std::uint8_t* follow(int slot) const;
  [[nodiscard]] std::string_view items(int slot, std::size_t size) const;
  [[nodiscard]] std::string_view counted_items(int slot, std::size_t size) const;

  File* file_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace tenfold::tflite
