#include "cpu/threads/scratch.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "core/huge_pages.hpp"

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

constexpr std::size_t kDepths = 12;

/// A larger block, which only a very long set or very many groups need, is not kept.
constexpr std::size_t kMostKeptBytes = std::size_t{8} << 20U;

/// It outlives the shelf, and is then past its end: exit handlers and later destructors may reduce.
constinit thread_local std::size_t depth = 0;

/// Scopes nest, so each depth has its own block. A reduction nests up to three: the partial results
/// of its tasks, the buffers that finish them, and those of a second pass. The last may be a
/// reduction of its own. A selection nests more, but smaller ones.
struct Shelf {
  ~Shelf() { depth += kDepths; }

  std::array<Block, kDepths> blocks;
};

thread_local Shelf shelf;

}  // namespace

void Scratch::borrow(std::size_t bytes) {
  Block block = depth < kDepths ? std::move(shelf.blocks[depth]) : Block{};
  if (!block.data || block.capacity < bytes) {
    block.data.reset();
    block.data.reset(static_cast<std::byte*>(::operator new(bytes, kAlignment)));
    block.capacity = bytes;
    ask_for_huge_pages(block.data.get(), bytes);
  }
  ++depth;
  data_ = block.data.release();
  capacity_ = block.capacity;
}

void Scratch::give_back() {
  Block block = {std::unique_ptr<std::byte, Free>(data_), capacity_};
  if (--depth < kDepths && capacity_ <= kMostKeptBytes) shelf.blocks[depth] = std::move(block);
}

}  // namespace tenfold::cpu
