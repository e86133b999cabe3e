#pragma once

// A message in protobuf's text format, with no schema: each value is typed when it is asked for.
// Every error gives the line and the column.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::caffe {

struct Place {
  [[noreturn]] void fail(std::string_view message) const;
  /// "line 3, column 7"
  [[nodiscard]] std::string text() const;

  std::size_t line = 1;
  std::size_t column = 1;
};

struct Field {
  enum class Kind { message, word, string };
  using Names = std::initializer_list<std::string_view>;

  // Its own value.

  [[nodiscard]] const std::string& text() const;
  /// Caffe's integers have 32 bits.
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double real() const;
  /// The number of an enumerator, given by name or by number. `names` count from `first`.
  [[nodiscard]] std::int64_t choice(Names names, std::int64_t first = 0) const;

  // The fields of a message.

  [[nodiscard]] std::vector<const Field*> all(std::string_view field) const;
  /// Null if it is absent. Throws if it is repeated.
  [[nodiscard]] const Field* find(std::string_view field) const;
  [[nodiscard]] bool has(std::string_view field) const { return !all(field).empty(); }
  /// Throws for any other field, since a misspelled one would otherwise give the default.
  void allow(const std::vector<std::string_view>& known) const;
  /// An absent message is an empty one.
  [[nodiscard]] const Field& message(std::string_view field) const;
  [[nodiscard]] std::int64_t integer(std::string_view field, std::int64_t otherwise) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view field) const;
  [[nodiscard]] double real(std::string_view field, float otherwise) const;
  [[nodiscard]] bool flag(std::string_view field) const;
  [[nodiscard]] std::int64_t choice(std::string_view field, Names names, std::int64_t first,
                                    std::int64_t otherwise) const;

  std::string_view name;
  Place place;
  Kind kind = Kind::message;
  /// A number or an enumerator as it is written, or a string without its quotes and escapes.
  std::string value;
  std::vector<Field> fields;
};

/// The whole text as one message, whose names borrow from it.
Field parse(std::string_view text);

}  // namespace tenfold::caffe
