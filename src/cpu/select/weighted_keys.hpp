#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "algebra/ranks.hpp"
#include "core/fail.hpp"

namespace tenfold::cpu {

/// An element that has a weight.
struct WeightedKey {
  std::int64_t key;
  std::uint64_t mass;
};

inline Mass mass_of(std::span<const WeightedKey> elements) {
  Mass total = 0;
  for (const WeightedKey& element : elements) total += element.mass;
  return total;
}

/// Finds the keys of ascending ranks, by halving. The first element has the rank `first`.
template <class Key>
void select_by_mass(std::span<WeightedKey> elements, std::span<const Mass> ranks, Key* found,
                    Mass first = 0) {
  if (ranks.empty()) return;
  if (elements.size() == 1) {
    std::fill_n(found, ranks.size(), static_cast<Key>(elements[0].key));
    return;
  }
  const std::span lower = elements.first(elements.size() / 2);
  std::ranges::nth_element(elements, lower.end(), {}, &WeightedKey::key);
  const Mass middle = first + mass_of(lower);
  const auto low_ranks =
      static_cast<std::size_t>(std::ranges::lower_bound(ranks, middle) - ranks.begin());
  select_by_mass(lower, ranks.first(low_ranks), found, first);
  select_by_mass(elements.subspan(lower.size()), ranks.subspan(low_ranks), found + low_ranks,
                 middle);
}

/// Aims `targets` at the quantiles of weighted keys, and finds them. `room` holds as many. Returns
/// false if no key has a weight.
template <class Key>
[[nodiscard]] bool select_weighted(const Selection& selection, std::span<const Key> keys,
                                   const double* weights, WeightedKey* room, Targets& targets,
                                   Key* found) {
  const MassScale mass_for(*std::max_element(weights, weights + keys.size()));
  std::size_t count = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    room[count] = {keys[i], mass_for(weights[i])};
    count += weights[i] > 0 ? 1 : 0;
  }
  if (!targets.aim_by_mass(selection, mass_of({room, count}))) return false;
  select_by_mass({room, count}, targets.ranks, found);
  return true;
}

/// The weight of an element that has a value, or else 0. Throws for a bad one.
inline double checked_weight(double weight, bool has_value) {
  if (!has_value) return 0;
  if (!(weight >= 0) || std::isinf(weight)) {
    fail(ErrorCode::invalid_argument, "Weights {}: one is {}",
         weight < 0 ? "must be non-negative" : "included NaN, inf or were all zero", weight);
  }
  return weight;
}

}  // namespace tenfold::cpu
