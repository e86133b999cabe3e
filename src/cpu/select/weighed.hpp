#pragma once

#include <algorithm>
#include <span>

#include "algebra/ranks.hpp"

namespace tenfold::cpu {

/// An element that has a weight.
struct Weighed {
  std::int64_t key;
  std::uint64_t mass;
};

inline Mass mass_of(std::span<const Weighed> elements) {
  Mass total = 0;
  for (const Weighed& element : elements) total += element.mass;
  return total;
}

/// Finds the keys of ascending ranks, by halving. The first element has the rank `first`.
template <class Key>
void select_by_mass(std::span<Weighed> elements, std::span<const Mass> ranks, Key* found,
                    Mass first = 0) {
  if (ranks.empty()) return;
  if (elements.size() == 1) {
    std::fill_n(found, ranks.size(), static_cast<Key>(elements[0].key));
    return;
  }
  const std::span lower = elements.first(elements.size() / 2);
  std::ranges::nth_element(elements, lower.end(), {}, &Weighed::key);
  const Mass middle = first + mass_of(lower);
  const auto low_ranks =
      static_cast<std::size_t>(std::ranges::lower_bound(ranks, middle) - ranks.begin());
  select_by_mass(lower, ranks.first(low_ranks), found, first);
  select_by_mass(elements.subspan(lower.size()), ranks.subspan(low_ranks), found + low_ranks,
                 middle);
}

}  // namespace tenfold::cpu
