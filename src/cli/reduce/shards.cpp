#include "cli/reduce/shards.hpp"

#include <algorithm>
#include <utility>

#include "cli/reduce/dense.hpp"

namespace tenfold::cli {

Shards::Shards(const std::vector<std::string>& paths, std::optional<std::string> name)
    : name_(std::move(name)) {
  std::vector<std::size_t> on_the_heap;
  std::size_t held = 0;
  for (const std::string& path : paths) {
    const ChosenTensor tensor = load(path);
    const View& shard = tensor.view;
    if (shards_.empty()) {
      whole_ = layout_of(shard);
    } else if (const Dims& first = shards_[0].view.shape;
               shard.dtype != whole_.dtype || first.empty() || shard.shape.size() != first.size() ||
               !std::equal(shard.shape.begin() + 1, shard.shape.end(), first.begin() + 1) ||
               __builtin_add_overflow(whole_.shape[0], shard.shape[0], &whole_.shape[0])) {
      fail(ErrorCode::shape_mismatch, "{}: {} {} cannot be joined along axis 0 to {} {} in {}",
           path, name_of(shard.dtype), to_string(shard.shape), name_of(whole_.dtype),
           to_string(first), paths[0]);
    }
    shards_.push_back({path, shard, tensor.name.empty() ? nullptr : tensor.owner});
    const std::size_t bytes = layout_of(shard).data_bytes();
    if (!tensor.is_expanded || bytes > io::Scratch::kMostOnTheHeap) continue;
    on_the_heap.push_back(shards_.size() - 1);
    held += bytes;
    if (held > io::Scratch::kMostOnTheHeap)
      spill(std::exchange(on_the_heap, {}), std::exchange(held, 0));
  }
}

void Shards::spill(const std::vector<std::size_t>& places, std::size_t bytes) {
  const auto room = std::make_shared<io::Scratch>(bytes);
  std::byte* next = room->bytes().data();
  for (const std::size_t place : places) {
    Shard& shard = shards_[place];
    const npy::Layout layout = layout_of(shard.view);
    const MutableView moved = {next, layout.dtype, layout.shape, layout.strides()};
    copy(shard.view, moved);
    shard.view = moved;
    shard.owner = room;
    next += layout.data_bytes();
  }
}

void Shards::for_each(const std::function<void(const View&, std::int64_t)>& visit) const {
  std::int64_t first = 0;
  for (const Shard& shard : shards_) {
    std::optional<ChosenTensor> again;
    const View& view = shard.owner ? shard.view : again.emplace(load(shard.path)).view;
    // The places in the outputs and in the other operands rest on the first reading.
    if (view.shape != shard.view.shape || view.dtype != shard.view.dtype)
      fail(ErrorCode::bad_file, "{}: it changed while it was being read", shard.path);
    about(shard.path, [&] { visit(view, first); });
    if (!view.shape.empty()) first += view.shape[0];
  }
}

void Shards::join() {
  if (count() == 1) return;
  const std::string label = formatted("the {} shards, joined", count());
  const auto joined = about(label, [&] { return std::make_shared<const Dense>(whole_); });
  for_each([&](const View& shard, std::int64_t first) {
    copy(shard, joined->rows(first, shard.shape[0]));
  });
  shards_ = {{label, joined->view(), joined}};
}

}  // namespace tenfold::cli
