#pragma once

#include <initializer_list>
#include <ranges>
#include <span>

namespace tenfold {

/// An argument that may be one item, a braced list, a vector, an array or a span. It borrows the
/// items, so pass it to a function and do not store it.
template <class T>
class List : public std::span<const T> {
 public:
  List(const T& item) : std::span<const T>(&item, 1) {}
  /// For an item that must be converted, as a `MutableView` is to a `View`. The default argument
  /// holds the result, and lives as long as the call that the list is passed to.
  template <std::convertible_to<T> Other>
    requires(std::is_class_v<Other> && !std::same_as<Other, T>)
  List(const Other& item, T&& room = {}) : std::span<const T>(&(room = item), 1) {}
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}

  template <std::ranges::contiguous_range Range>
    requires std::same_as<std::ranges::range_value_t<Range>, T>
  List(const Range& items)
      : std::span<const T>(std::ranges::data(items), std::ranges::size(items)) {}
};

}  // namespace tenfold
