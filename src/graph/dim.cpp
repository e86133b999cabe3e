#include "graph/dim.hpp"

#include <algorithm>
#include <iterator>

#include "core/text.hpp"

namespace tenfold::graph {

Dim operator+(Dim a, Dim b) {
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  std::int64_t sum = 0;
  if (a.unknown() || a.symbol_ != b.symbol_ || __builtin_add_overflow(a.factor_, b.factor_, &sum)) {
    return {};
  }
  return {sum, a.symbol_};
}

Dim operator-(Dim a, Dim b) {
  std::int64_t negated = 0;
  if (b.unknown() || __builtin_sub_overflow(0, b.factor_, &negated)) return {};
  return a + Dim(negated, b.symbol_);
}

bool same(std::span<const Dim> a, std::span<const Dim> b) {
  return std::ranges::equal(a, b, [](Dim left, Dim right) { return same(left, right); });
}

std::optional<std::vector<std::int64_t>> numbers_of(std::span<const Dim> dims) {
  std::vector<std::int64_t> numbers;
  for (const Dim dim : dims) {
    if (!dim.known()) return std::nullopt;
    numbers.push_back(dim.number());
  }
  return numbers;
}

Dim Symbols::add_atom(std::string_view name) {
  const auto id = static_cast<std::uint32_t>(entries_.size());
  entries_.push_back({name, {id}});
  return {1, id};
}

Dim Symbols::named(std::string_view name) {
  const auto [place, added] = by_name_.try_emplace(name, entries_.size());
  return added ? add_atom(name) : Dim(1, place->second);
}

Dim Symbols::fresh() { return add_atom({}); }

Dim Symbols::capped(Dim extent) {
  const Dim dim = fresh();
  entries_.back().caps = extent;
  return dim;
}

bool Symbols::is_capped(Dim dim, Dim extent) const {
  return dim.symbolic() && dim.factor_ == 1 && same(entries_[dim.symbol_].caps, extent);
}

Dim Symbols::make(std::int64_t factor, const Atoms& atoms) {
  if (atoms.size() < 2) return {factor, atoms.empty() ? Dim::kNoSymbol : atoms[0]};
  // Repeated squaring would otherwise double the list at each node.
  if (atoms.size() > max_rank) return {};
  const auto [place, added] = products_.try_emplace(atoms, entries_.size());
  if (added) entries_.push_back({{}, atoms});
  return {factor, place->second};
}

Dim Symbols::product(Dim a, Dim b) {
  if (a.is(0) || b.is(0)) return 0;
  std::int64_t factor = 0;
  if (a.unknown() || b.unknown() || __builtin_mul_overflow(a.factor_, b.factor_, &factor))
    return {};
  Atoms atoms;
  std::ranges::merge(entries_[a.symbol_].atoms, entries_[b.symbol_].atoms,
                     std::back_inserter(atoms));
  return make(factor, atoms);
}

Dim Symbols::product(std::span<const Dim> dims) {
  Dim total = 1;
  for (const Dim dim : dims) total = product(total, dim);
  return total;
}

Dim Symbols::quotient(Dim a, Dim b) {
  if (a.unknown() || b.unknown() || b.factor_ <= 0 || a.factor_ % b.factor_ != 0) return {};
  const Atoms& above = entries_[a.symbol_].atoms;
  const Atoms& below = entries_[b.symbol_].atoms;
  if (!std::ranges::includes(above, below)) return {};
  Atoms atoms;
  std::ranges::set_difference(above, below, std::back_inserter(atoms));
  return make(a.factor_ / b.factor_, atoms);
}

std::optional<std::string> Symbols::name_of(Dim dim) const {
  if (dim.unknown()) return std::nullopt;
  std::string name = dim.known() || dim.factor_ != 1 ? std::to_string(dim.factor_) : "";
  for (const std::uint32_t atom : entries_[dim.symbol_].atoms) {
    if (entries_[atom].name.empty()) return std::nullopt;
    name.append(name.empty() ? "" : "*").append(entries_[atom].name);
  }
  return name;
}

std::string Symbols::text(std::span<const Dim> shape) const {
  std::vector<std::string> names;
  for (const Dim dim : shape) names.push_back(printable(name_of(dim).value_or("?")));
  return formatted("[{}]", joined(names));
}

}  // namespace tenfold::graph
