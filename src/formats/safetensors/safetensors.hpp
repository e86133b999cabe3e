#pragma once

// The safetensors format: the length of a header, the header in JSON, and then all the elements.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tenfold/dtype.hpp"

namespace tenfold::safetensors {

struct Entry {
  std::string name;
  /// As Tenfold names it, such as "bfloat16" or "float8_e4m3fn", or else as the file does.
  std::string dtype;
  std::vector<std::int64_t> shape;
  /// Dense, row-major and little-endian.
  std::string_view bytes;
  /// The dtype for which the size of the bytes was checked. Nothing if Tenfold lacks it.
  std::optional<DType> read_as = {};
};

bool is_marked(std::string_view file);

/// In the order of their data. Throws unless they cover it exactly, with no overlap and no hole.
std::vector<Entry> read(std::string_view file);

/// The files that the index of a sharded checkpoint names, which lie beside it, and their tensors.
std::map<std::string, std::set<std::string>> shards_in(std::string_view index);

}  // namespace tenfold::safetensors
