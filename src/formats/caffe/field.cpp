#include "formats/caffe/field.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "core/fail.hpp"

namespace tenfold::caffe {
namespace {

/// In decimal, or in hexadecimal or octal as C writes them.
std::optional<std::int64_t> integer_of(const Field& field) {
  std::string_view digits = field.value;
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.remove_prefix(1);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  const int base = hexadecimal ? 16 : digits.starts_with('0') ? 8 : 10;
  std::uint32_t magnitude = 0;
  const auto parsed =
      std::from_chars(digits.begin() + (hexadecimal ? 2 : 0), digits.end(), magnitude, base);
  const bool whole = parsed.ec == std::errc() && parsed.ptr == digits.end();
  if (field.kind != Field::Kind::word || !whole ||
      magnitude > std::numeric_limits<std::int32_t>::max())
    return std::nullopt;
  return negative ? -std::int64_t{magnitude} : magnitude;
}

[[noreturn]] void fail_mistyped(const Field& field, std::string_view wanted) {
  const std::string given = field.kind == Field::Kind::message ? "a block"
                            : field.kind == Field::Kind::string
                                ? "the string " + in_quotes(field.value)
                                : in_quotes(field.value);
  field.place.fail(formatted("{} must be {}, not {}", printable(field.name), wanted, given));
}

}  // namespace

std::string Place::text() const { return formatted("line {}, column {}", line, column); }

void Place::fail(std::string_view message) const {
  tenfold::fail(ErrorCode::bad_file, "{}: {}", text(), message);
}

const std::string& Field::text() const {
  if (kind != Kind::string) fail_mistyped(*this, "a string in quotes");
  return value;
}

std::int64_t Field::integer() const {
  const std::optional<std::int64_t> number = integer_of(*this);
  if (!number) fail_mistyped(*this, "an integer below 2^31");
  return *number;
}

double Field::real() const {
  std::string_view digits = value;
  if (digits.starts_with('+')) digits.remove_prefix(1);
  double number = 0;
  const auto parsed = read_leading(digits, number);
  const std::string_view suffix(parsed.ptr, digits.end());
  if (kind != Kind::word || parsed.ec != std::errc() ||
      !(suffix.empty() || suffix == "f" || suffix == "F"))
    fail_mistyped(*this, "a number");
  return static_cast<float>(number);
}

std::int64_t Field::choice(Names names, std::int64_t first) const {
  const std::int64_t index =
      integer_of(*this).value_or(std::ranges::find(names, value) - names.begin() + first) - first;
  if (kind != Kind::word || index < 0 || index >= std::ssize(names))
    fail_mistyped(*this, "one of " + joined(names));
  return index + first;
}

std::vector<const Field*> Field::all(std::string_view field) const {
  if (kind != Kind::message) fail_mistyped(*this, "a block in braces");
  std::vector<const Field*> found;
  for (const Field& candidate : fields) {
    if (candidate.name == field) found.push_back(&candidate);
  }
  return found;
}

const Field* Field::find(std::string_view field) const {
  const std::vector<const Field*> found = all(field);
  if (found.size() > 1) found[1]->place.fail(formatted("{} is given twice", field));
  return found.empty() ? nullptr : found[0];
}

void Field::allow(const std::vector<std::string_view>& known) const {
  if (kind != Kind::message) fail_mistyped(*this, "a block in braces");
  for (const Field& field : fields) {
    if (std::ranges::count(known, field.name) == 0)
      field.place.fail(formatted("{} has no field {}; it has {}", printable(name),
                                 in_quotes(field.name), joined(known)));
  }
}

const Field& Field::message(std::string_view field) const {
  static const Field absent = {};
  const Field* found = find(field);
  return found == nullptr ? absent : *found;
}

std::int64_t Field::integer(std::string_view field, std::int64_t otherwise) const {
  const Field* found = find(field);
  return found == nullptr ? otherwise : found->integer();
}

std::vector<std::int64_t> Field::integers(std::string_view field) const {
  std::vector<std::int64_t> numbers;
  for (const Field* found : all(field)) numbers.push_back(found->integer());
  return numbers;
}

double Field::real(std::string_view field, float otherwise) const {
  const Field* found = find(field);
  return found == nullptr ? otherwise : found->real();
}

bool Field::flag(std::string_view field) const {
  const Field* found = find(field);
  if (found == nullptr) return false;
  constexpr std::array<std::string_view, 8> kSpellings = {"false", "true", "False", "True",
                                                          "f",     "t",    "0",     "1"};
  const auto* spelling = std::ranges::find(kSpellings, found->value);
  if (found->kind != Kind::word || spelling == kSpellings.end())
    fail_mistyped(*found, "true or false");
  return (spelling - kSpellings.begin()) % 2 == 1;
}

std::int64_t Field::choice(std::string_view field, Names names, std::int64_t first,
                           std::int64_t otherwise) const {
  const Field* found = find(field);
  return found == nullptr ? otherwise : found->choice(names, first);
}

}  // namespace tenfold::caffe
