#include "cli/shards.hpp"

#include <algorithm>

namespace tenfold::cli {

std::pair<std::string, data::Tensor> Shards::load(const std::string& path,
                                                  const std::optional<std::string>& name) {
  const std::vector<data::Listed> all = data::tensors_in(path);
  const auto chosen = name ? std::ranges::find(all, *name, &data::Listed::name) : all.begin();
  if (chosen == all.end() || (!name && all.size() > 1)) {
    fail(ErrorCode::invalid_argument,
         "{}: it has {} tensors{}; `tenfold describe` lists them, and --tensor NAME chooses one",
         path, all.size(), name ? ", and none is named " + in_quotes(*name) : "");
  }
  if (std::ranges::count(all, chosen->name, &data::Listed::name) > 1)
    fail(ErrorCode::bad_file, "{}: several tensors are named {}", path, in_quotes(chosen->name));
  data::Tensor tensor = chosen->load();
  if (!tensor.view) fail(ErrorCode::unsupported_dtype, "{}: {}", path, tensor.refusal);
  return {chosen->name, std::move(tensor)};
}

Shards::Shards(std::vector<std::string> paths, const std::optional<std::string>& name)
    : paths_(std::move(paths)) {
  Dims first;
  for (const std::string& path : paths_) {
    auto [own_name, tensor] = load(path, name);
    const View shard = tensor.view.value_or(View());
    if (kept_.empty()) {
      first = shard.shape;
      const bool is_fortran =
          first.size() > 1 && shard.strides != dense_strides(first, shard.dtype);
      whole_ = {shard.dtype, first, is_fortran};
    } else if (shard.dtype != whole_.dtype || first.empty() || shard.shape.size() != first.size() ||
               !std::equal(shard.shape.begin() + 1, shard.shape.end(), first.begin() + 1) ||
               __builtin_add_overflow(whole_.shape[0], shard.shape[0], &whole_.shape[0])) {
      fail(ErrorCode::shape_mismatch, "{}: {} {} cannot be joined along axis 0 to {} {} in {}",
           path, name_of(shard.dtype), to_string(shard.shape), name_of(whole_.dtype),
           to_string(first), paths_[0]);
    }
    kept_.push_back(own_name.empty() && !name ? data::Tensor() : std::move(tensor));
  }
}

}  // namespace tenfold::cli
