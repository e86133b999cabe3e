#pragma once

// The input of `tenfold reduce`: one array, in files that are its shards along axis 0.

#include <string>
#include <vector>

#include "core/fail.hpp"
#include "data/tensor_file.hpp"
#include "formats/npy/npy.hpp"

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

class Shards {
 public:
  /// `name` chooses among the tensors of a file that has several.
  Shards(std::vector<std::string> paths, const std::optional<std::string>& name);

  /// The array that they make when they are joined.
  [[nodiscard]] const npy::Layout& whole() const { return whole_; }
  [[nodiscard]] std::int64_t count() const { return std::ssize(paths_); }

  /// Of .npy files, only one is mapped at a time.
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      const data::Tensor shard = kept_[i].owner ? kept_[i] : load(paths_[i], {}).second;
      about(paths_[i], [&] { visit(shard.view.value_or(View())); });
    }
  }

 private:
  /// Also gives the tensor's name.
  static std::pair<std::string, data::Tensor> load(const std::string& path,
                                                   const std::optional<std::string>& name);

  std::vector<std::string> paths_;
  /// Those that would be slow to find or expand again.
  std::vector<data::Tensor> kept_;
  npy::Layout whole_;
};

}  // namespace tenfold::cli
