#pragma once

// The input of `tenfold reduce`: one array, in files that are its shards along axis 0.

#include <functional>
#include <string>
#include <vector>

#include "cli/chosen_tensor.hpp"
#include "formats/npy/npy.hpp"

namespace tenfold::cli {

class Shards {
 public:
  /// `name` chooses among the tensors of a file that has several.
  Shards(const std::vector<std::string>& paths, std::optional<std::string> name);

  /// The array that they make when they are joined.
  [[nodiscard]] const npy::Layout& whole() const { return whole_; }
  [[nodiscard]] std::int64_t count() const { return std::ssize(shards_); }

  /// Calls `visit(shard, first)`, where `first` is the shard's place along axis 0. Of .npy files,
  /// only one is mapped at a time.
  void for_each(const std::function<void(const View&, std::int64_t)>& visit) const;

  /// Copies several shards into one, for work that cannot be done a shard at a time.
  void join();

 private:
  struct Shard {
    std::string path;
    View view;
    /// Null if the file is quick to open again, and so is not kept open.
    std::shared_ptr<const void> owner;
  };

  [[nodiscard]] ChosenTensor load(const std::string& path) const {
    return {path, name_, "--tensor"};
  }

  /// Moves the elements of these shards to one temporary file.
  void spill(const std::vector<std::size_t>& places, std::size_t bytes);

  std::optional<std::string> name_;
  std::vector<Shard> shards_;
  npy::Layout whole_;
};

}  // namespace tenfold::cli
