#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "data/tensor_file.hpp"

namespace tenfold::cli {

/// Runs `work`, and puts the path before the message of any `Error`.
template <class Work>
decltype(auto) about(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
}

/// The one tensor of a file that the user means.
struct ChosenTensor {
  /// Without a name, the file must hold just one. Messages offer `option` as the way to give a
  /// name.
  ChosenTensor(const std::string& path, const std::optional<std::string>& wanted,
               std::string_view option);

  /// Empty for a .npy file.
  std::string name;
  View view;
  std::shared_ptr<const void> owner;
  /// Whether it has memory of its own, as a deflated member has, and is not read in place.
  bool is_expanded = false;
};

}  // namespace tenfold::cli
