#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <string>

#include "tenfold/error.hpp"

namespace tenfold {

inline constexpr std::size_t max_rank = 32;

/// A list with one entry for each axis of a tensor. It never allocates.
template <class T>
class PerAxis {
 public:
  // Not defaulted: value-initialisation would clear the unused entries on every call.
  PerAxis() noexcept {}  // NOLINT(modernize-use-equals-default)
  PerAxis(std::initializer_list<T> items) { append(items); }

  /// From a vector, an array or a span of any integer type.
  template <std::ranges::input_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  PerAxis(const Range& items) {
    append(items);
  }

  PerAxis(const PerAxis& other) noexcept { *this = other; }
  PerAxis& operator=(const PerAxis& other) noexcept {
    if (this == &other) return *this;
    size_ = other.size_;
    for (std::size_t i = 0; i < size_; ++i) items_[i] = other.items_[i];
    return *this;
  }

  void push_back(const T& item) {
    if (size_ == max_rank) {
      throw Error(ErrorCode::limit_exceeded,
                  "a tensor may have at most " + std::to_string(max_rank) + " axes");
    }
    items_[size_++] = item;
  }
  void clear() noexcept { size_ = 0; }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] T* data() noexcept { return items_.data(); }
  [[nodiscard]] const T* data() const noexcept { return items_.data(); }
  [[nodiscard]] T* begin() noexcept { return data(); }
  [[nodiscard]] const T* begin() const noexcept { return data(); }
  [[nodiscard]] T* end() noexcept { return data() + size_; }
  [[nodiscard]] const T* end() const noexcept { return data() + size_; }
  T& operator[](std::size_t i) noexcept { return items_[i]; }
  const T& operator[](std::size_t i) const noexcept { return items_[i]; }

  friend bool operator==(const PerAxis& a, const PerAxis& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  template <class Range>
  void append(const Range& items) {
    for (const auto& item : items) push_back(static_cast<T>(item));
  }

  std::size_t size_ = 0;
  std::array<T, max_rank> items_;
};

/// A shape, a list of strides or a list of axes.
using Dims = PerAxis<std::int64_t>;

}  // namespace tenfold
