#pragma once

// Protobuf's wire format, on protozero. Nothing here copies a file's bytes.

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::onnx {

/// Walks the fields of a message. Damage shows as a `protozero::exception`, and so does a field
/// that is read as a type which it does not have.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next();
  /// The next field with this tag.
  bool next(std::uint32_t tag);

  [[nodiscard]] std::uint32_t tag() const { return tag_; }
  [[nodiscard]] bool is_delimited() const { return type_ == Wire::length_delimited; }
  [[nodiscard]] std::string_view bytes() const;
  [[nodiscard]] std::int64_t integer() const;
  /// A varint for a width of 0, or else a fixed number of 4 or 8 bytes.
  [[nodiscard]] std::uint64_t bits(std::size_t width) const;
  /// With its tag and length.
  [[nodiscard]] std::string_view whole() const { return whole_; }

 private:
  using Wire = protozero::pbf_wire_type;
  void expect(Wire type) const;

  protozero::pbf_reader reader_;
  std::uint32_t tag_ = 0;
  Wire type_ = Wire::unknown;
  std::uint64_t number_ = 0;
  std::string_view bytes_;
  std::string_view whole_;
};

/// The last field with this tag, as protobuf reads a singular one; empty or 0 if there is none.
std::string_view bytes_in(std::string_view message, std::uint32_t tag);
std::int64_t integer_in(std::string_view message, std::uint32_t tag);

/// A repeated number, packed, unpacked or both. `width` is as for `Fields::bits`.
struct Repeated {
  [[nodiscard]] std::size_t count() const;
  /// Writes the low `size` bytes of each. Throws unless they just fill the room, as they may not in
  /// a mapped file that has changed since they were counted.
  void decode(std::size_t size, std::span<std::byte> room) const;
  [[nodiscard]] std::vector<std::int64_t> integers() const;

  std::string_view message;
  std::uint32_t tag;
  std::size_t width = 0;
};

/// A message being written, as pieces that mostly lie in the file that was read.
class Message {
 public:
  Message() = default;
  Message(Message&&) = default;
  Message& operator=(Message&&) = default;

  /// Bytes that outlive the message.
  void borrow(std::string_view bytes);
  /// The same, as a field.
  void borrow(std::uint32_t tag, std::string_view bytes);
  void copy(std::string bytes);
  void add(std::uint32_t tag, Message inner);

  [[nodiscard]] std::size_t size() const { return size_; }

  template <class Visitor>
  void for_each_piece(const Visitor& visit) const {
    for (const Piece& piece : pieces_)
      visit(piece.owned.empty() ? piece.borrowed : std::string_view(piece.owned));
  }

 private:
  struct Piece {
    std::string_view borrowed;
    std::string owned;
  };

  void add_header(std::uint32_t tag, std::size_t length);

  std::vector<Piece> pieces_;
  std::size_t size_ = 0;
};

}  // namespace tenfold::onnx
