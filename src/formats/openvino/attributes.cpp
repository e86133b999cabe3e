#include "formats/openvino/attributes.hpp"

#include <algorithm>
#include <charconv>

#include "core/fail.hpp"

namespace tenfold::openvino {
namespace {

struct TypeRow {
  std::string_view element_type;
  std::string_view precision;
  DType dtype;
};

constexpr auto kTypes = std::to_array<TypeRow>({
    {"boolean", "bool", DType::boolean},
    {"i8", "i8", DType::int8},
    {"i16", "i16", DType::int16},
    {"i32", "i32", DType::int32},
    {"i64", "i64", DType::int64},
    {"u8", "u8", DType::uint8},
    {"u16", "u16", DType::uint16},
    {"u32", "u32", DType::uint32},
    {"u64", "u64", DType::uint64},
    {"f16", "fp16", DType::float16},
    {"bf16", "bf16", DType::bfloat16},
    {"f32", "fp32", DType::float32},
    {"f64", "fp64", DType::float64},
});

template <class Number>
Number parse(std::string_view text, std::string_view what) {
  text = trimmed(text);
  if (text.empty()) fail(ErrorCode::bad_file, "its {} is missing", what);
  Number value = 0;
  const auto parsed = read_leading(text, value);
  if (parsed.ec != std::errc() || parsed.ptr != text.end()) {
    fail(ErrorCode::bad_file, "its {} is {}, which is no {}", what, in_quotes(text),
         std::is_integral_v<Number> ? "64-bit integer" : "number");
  }
  return value;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> items_of(std::string_view text) {
  std::vector<std::string_view> items;
  while (!trimmed(text).empty()) {
    const std::size_t comma = std::min(text.find(','), text.size());
    items.push_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return items;
}

std::int64_t parse_integer(std::string_view text, std::string_view what) {
  return parse<std::int64_t>(text, what);
}

std::int64_t parse_extent(std::string_view text) {
  if (trimmed(text) == "?" || text.find("..") != std::string_view::npos) return -1;
  const std::int64_t extent = parse_integer(text, "extent");
  if (extent < -1) fail(ErrorCode::bad_file, "it has an extent of {}", extent);
  return extent;
}

graph::ElementType element_type_of(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const TypeRow& row : kTypes) {
    if (lower == row.element_type || lower == row.precision) return row.dtype;
  }
  const bool unknown = lower == "dynamic" || lower == "undefined" || lower == "unspecified";
  return graph::ElementType(unknown ? "" : name);
}

std::int64_t Attributes::integer(const char* name, std::optional<std::int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise : parse_integer(text(name), name);
}

double Attributes::real(const char* name) const { return parse<double>(text(name), name); }

std::optional<bool> Attributes::truth(const char* name) const {
  const std::string value = lower_case(trimmed(text(name)));
  if (value == "true" || value == "1") return true;
  if (value == "false" || value == "0") return false;
  return std::nullopt;
}

std::uint64_t Attributes::mask(const char* name) const {
  const std::vector<std::string_view> items = items_of(text(name));
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < std::min(items.size(), max_rank); ++i)
    bits |= std::uint64_t{parse_integer(items[i], name) != 0} << i;
  return bits;
}

}  // namespace tenfold::openvino
