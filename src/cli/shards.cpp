#include "cli/shards.hpp"

#include <algorithm>

namespace tenfold::cli {

npy::Layout whole_of(const std::vector<std::string>& paths) {
  npy::Layout whole = npy::read(io::MappedFile(paths[0]).bytes(), paths[0]).layout;
  const npy::Layout first = whole;
  for (const std::string& path : std::span(paths).subspan(1)) {
    npy::Layout shard = npy::read(io::MappedFile(path).bytes(), path).layout;
    if (shard.dtype != first.dtype || shard.shape.empty() ||
        shard.shape.size() != first.shape.size() ||
        !std::equal(shard.shape.begin() + 1, shard.shape.end(), first.shape.begin() + 1) ||
        __builtin_add_overflow(whole.shape[0], shard.shape[0], &whole.shape[0])) {
      fail(ErrorCode::shape_mismatch, "{}: {} {} cannot be joined along axis 0 to {} {} in {}",
           path, name_of(shard.dtype), to_string(shard.shape), name_of(first.dtype),
           to_string(first.shape), paths[0]);
    }
  }
  return whole;
}

}  // namespace tenfold::cli
