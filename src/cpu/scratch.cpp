#include "cpu/scratch.hpp"

#include <array>
#include <memory>
#include <new>
#include <utility>

namespace tenfold::cpu {
namespace {

constexpr std::align_val_t kAlignment{64};

struct Free {
  void operator()(std::byte* data) const { ::operator delete(data, kAlignment); }
};

struct Block {
  std::unique_ptr<std::byte, Free> data;
  std::size_t capacity = 0;
};

/// Scopes nest, so each depth has its own block. A reduction nests up to three: the partial results
/// of its tasks, the buffers that finish them, and those of a second pass.
struct Shelf {
  std::array<Block, 3> blocks;
  std::size_t depth = 0;
};

thread_local Shelf shelf;

}  // namespace

void Scratch::borrow(std::size_t bytes) {
  Block block = shelf.depth < shelf.blocks.size() ? std::move(shelf.blocks[shelf.depth]) : Block{};
  if (!block.data || block.capacity < bytes) {
    block.data.reset();
    block.data.reset(static_cast<std::byte*>(::operator new(bytes, kAlignment)));
    block.capacity = bytes;
  }
  ++shelf.depth;
  data_ = block.data.release();
  capacity_ = block.capacity;
}

void Scratch::give_back() {
  Block block = {std::unique_ptr<std::byte, Free>(data_), capacity_};
  if (--shelf.depth < shelf.blocks.size()) shelf.blocks[shelf.depth] = std::move(block);
}

}  // namespace tenfold::cpu
