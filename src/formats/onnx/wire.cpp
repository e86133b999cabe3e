#include "formats/onnx/wire.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <protozero/varint.hpp>

namespace tenfold::onnx {

static_assert(std::endian::native == std::endian::little, "weights are used where they lie");

bool Fields::next() {
  const char* start = reader_.data().data();
  if (!reader_.next()) return false;
  tag_ = reader_.tag();
  type_ = reader_.wire_type();
  if (type_ == Wire::length_delimited) {
    const protozero::data_view view = reader_.get_view();
    bytes_ = {view.data(), view.size()};
  } else {
    number_ = type_ == Wire::varint    ? reader_.get_uint64()
              : type_ == Wire::fixed32 ? reader_.get_fixed32()
                                       : reader_.get_fixed64();
  }
  whole_ = {start, reader_.data().data()};
  return true;
}

bool Fields::next(std::uint32_t tag) {
  while (next()) {
    if (tag_ == tag) return true;
  }
  return false;
}

void Fields::expect(Wire type) const {
  if (type_ != type) throw protozero::unknown_pbf_wire_type_exception();
}

std::string_view Fields::bytes() const {
  expect(Wire::length_delimited);
  return bytes_;
}

std::uint64_t Fields::bits(std::size_t width) const {
  expect(width == 0 ? Wire::varint : width == 4 ? Wire::fixed32 : Wire::fixed64);
  return number_;
}

std::int64_t Fields::integer() const { return static_cast<std::int64_t>(bits(0)); }

std::string_view bytes_in(std::string_view message, std::uint32_t tag) {
  std::string_view last;
  for (Fields field(message); field.next(tag);) last = field.bytes();
  return last;
}

std::int64_t integer_in(std::string_view message, std::uint32_t tag) {
  std::int64_t last = 0;
  for (Fields field(message); field.next(tag);) last = field.integer();
  return last;
}

std::size_t Repeated::count() const {
  std::size_t total = 0;
  for (Fields field(message); field.next(tag);) {
    if (!field.is_delimited()) {
      static_cast<void>(field.bits(width));
      ++total;
    } else if (const std::string_view packed = field.bytes(); width == 0) {
      for (const char* at = packed.begin(); at != packed.end(); ++total)
        protozero::skip_varint(&at, packed.end());
    } else {
      if (packed.size() % width != 0) throw protozero::invalid_length_exception();
      total += packed.size() / width;
    }
  }
  return total;
}

void Repeated::decode(std::size_t size, std::span<std::byte> room) const {
  const auto append = [&](const void* bytes, std::size_t count) {
    if (count > room.size()) throw protozero::invalid_length_exception();
    std::copy_n(static_cast<const std::byte*>(bytes), count, room.begin());
    room = room.subspan(count);
  };
  const auto put = [&](std::uint64_t bits) { append(&bits, size); };
  for (Fields field(message); field.next(tag);) {
    if (!field.is_delimited()) {
      put(field.bits(width));
    } else if (const std::string_view packed = field.bytes(); width == 0) {
      for (const char* at = packed.begin(); at != packed.end();)
        put(protozero::decode_varint(&at, packed.end()));
    } else {
      append(packed.data(), packed.size());
    }
  }
  if (!room.empty()) throw protozero::invalid_length_exception();
}

std::vector<std::int64_t> Repeated::integers() const {
  std::vector<std::int64_t> values(count());
  decode(sizeof(std::int64_t), std::as_writable_bytes(std::span(values)));
  return values;
}

void Message::borrow(std::string_view bytes) {
  size_ += bytes.size();
  if (!pieces_.empty() && pieces_.back().owned.empty() &&
      pieces_.back().borrowed.end() == bytes.begin()) {
    pieces_.back().borrowed = {pieces_.back().borrowed.begin(), bytes.end()};
  } else if (!bytes.empty()) {
    pieces_.push_back({bytes, {}});
  }
}

void Message::copy(std::string bytes) {
  size_ += bytes.size();
  if (!pieces_.empty() && !pieces_.back().owned.empty()) {
    pieces_.back().owned += bytes;
  } else if (!bytes.empty()) {
    pieces_.push_back({{}, std::move(bytes)});
  }
}

void Message::add_header(std::uint32_t tag, std::size_t length) {
  std::string header;
  protozero::write_varint(
      std::back_inserter(header),
      tag << 3U | static_cast<std::uint32_t>(protozero::pbf_wire_type::length_delimited));
  protozero::write_varint(std::back_inserter(header), length);
  copy(std::move(header));
}

void Message::borrow(std::uint32_t tag, std::string_view bytes) {
  add_header(tag, bytes.size());
  borrow(bytes);
}

void Message::add(std::uint32_t tag, Message inner) {
  add_header(tag, inner.size());
  for (Piece& piece : inner.pieces_) {
    if (piece.owned.empty()) {
      borrow(piece.borrowed);
    } else {
      copy(std::move(piece.owned));
    }
  }
}

}  // namespace tenfold::onnx
