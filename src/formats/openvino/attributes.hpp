#pragma once

// The typed values of an XML element's attributes. Text that is no such value is an `Error`.

#include <pugixml.hpp>

#include "graph/graph.hpp"

namespace tenfold::openvino {

/// Without the space around it.
std::string_view trimmed(std::string_view text);

/// Between commas, and trimmed. Empty text has none.
std::vector<std::string_view> items_of(std::string_view text);

std::int64_t parse_integer(std::string_view text, std::string_view what);
/// -1 for a dynamic one: "-1", "?" or a range such as "1..8".
std::int64_t parse_extent(std::string_view text);

/// In either spelling: "f32" or "FP32". The name of a type that is no dtype borrows from the text.
graph::ElementType element_type_of(std::string_view name);

struct Attributes {
  [[nodiscard]] bool has(const char* name) const { return !element.attribute(name).empty(); }
  [[nodiscard]] std::string_view text(const char* name, const char* otherwise = "") const {
    return element.attribute(name).as_string(otherwise);
  }
  /// Without `otherwise`, the attribute is required.
  [[nodiscard]] std::int64_t integer(const char* name,
                                     std::optional<std::int64_t> otherwise = {}) const;
  [[nodiscard]] double real(const char* name) const;
  /// Nothing unless it is true, false, 1 or 0.
  [[nodiscard]] std::optional<bool> truth(const char* name) const;
  /// OpenVINO passes over any other text.
  [[nodiscard]] bool flag(const char* name, bool otherwise) const {
    return truth(name).value_or(otherwise);
  }
  /// A list of zeros and ones, as bits.
  [[nodiscard]] std::uint64_t mask(const char* name) const;

  pugi::xml_node element;
};

}  // namespace tenfold::openvino
