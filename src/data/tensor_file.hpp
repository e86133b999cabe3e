#pragma once

// The tensors in a file of any kind that Tenfold reads. Pickles are never loaded.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenfold/view.hpp"

namespace tenfold::data {

/// How many elements are converted at once, by code that needs a tensor in another dtype.
inline constexpr std::int64_t kSlabElements = std::int64_t{1} << 16U;

struct Tensor {
  std::string dtype;
  std::vector<std::int64_t> shape;
  /// Nothing if Tenfold cannot compute with it.
  std::optional<View> view = {};
  /// Why there is no view.
  std::string refusal = {};
  std::shared_ptr<const void> owner = {};
  /// It is no array and holds none, so nothing is missed by not reading it.
  bool is_note = false;
};

struct Listed {
  /// For a sharded checkpoint, the shard. Empty for an array in memory.
  std::string file;
  /// Empty for a .npy file.
  std::string name;
  /// Maps or expands it.
  std::function<Tensor()> load;
  /// A member of an archive that is no array, such as a README.
  bool is_note = false;
};

/// .npy, .npz, .safetensors or the index of several, a folder of those, or a model. Messages begin
/// with the path.
/// The caller's `io::Reading` must last as long as the tensors are read.
std::vector<Listed> tensors_in(const std::filesystem::path& path);

/// The same for the first three, in bytes that `owner` keeps.
std::vector<Listed> tensors_in(std::string_view bytes, const std::string& file,
                               const std::shared_ptr<const void>& owner);

}  // namespace tenfold::data
