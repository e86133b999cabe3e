#include "algebra/spills.hpp"

#include <cmath>
#include <utility>

#include "algebra/certified_total.hpp"

namespace tenfold {

std::size_t Spills::bytes() const {
  constexpr std::size_t kNodeBytes = sizeof(Table::value_type) + 4 * sizeof(void*);
  std::size_t bytes = 0;
  for (const auto& [set, spill] : table_)
    bytes += kNodeBytes + spill.digits.size() * sizeof(std::int32_t);
  return bytes;
}

void Spills::read(std::size_t set, const PairPlace& pair, LongTotal& total) const {
  const auto high = read_element<double>(pair.high);
  total.add(high);
  if (!std::isfinite(high)) return;
  total.add(pair.low, 1);
  if (const auto found = table_.find(set); found != table_.end()) total.add(found->second);
}

void Spills::add(std::size_t set, const PairPlace& pair, LongTotal& total) {
  constexpr std::size_t kDigitsOfAPair = 4;
  read(set, pair, total);
  double parts[2] = {total.not_finite(), 0};
  LongTotal::Packed rest;
  if (parts[0] == 0) {
    for (double& part : parts) {
      // A sum that is too long or too large for a pair stays whole in the table.
      const double nearest = total.length() <= kDigitsOfAPair ? total.rounded() : 0;
      if (nearest == 0 || !std::isfinite(nearest)) break;
      part = nearest;
      total.add(-nearest);
    }
    rest = total.packed();
  }
  if (rest.digits.empty()) {
    table_.erase(set);
  } else {
    table_.insert_or_assign(set, std::move(rest));
  }
  write_element(scalar::canonical(parts[0]), pair.high);
  write_element(parts[1], pair.low);
}

void Spills::add(std::size_t set, const PairPlace& pair, double high, double low) {
  using State = scalar::CertifiedTotal;
  const auto own = read_element<double>(pair.high);
  const State::Vector merged =
      State::merge({own, read_element<double>(pair.low), 0}, {high, low, 0});
  if (State::is_whole(merged, own, high)) {
    write_element(merged.plane[State::kHigh], pair.high);
    write_element(merged.plane[State::kLow], pair.low);
    return;
  }
  LongTotal total;
  total.add(high);
  total.add(low);
  add(set, pair, total);
}

void Spills::assign(std::size_t place, const Spills& from, std::size_t first, std::size_t count) {
  table_.erase(table_.lower_bound(place), table_.lower_bound(place + count));
  for (const auto& [set, spill] : from.among(first, count))
    table_.emplace(set - first + place, spill);
}

std::vector<std::uint64_t> Spills::words() const {
  std::vector<std::uint64_t> words = {table_.size()};
  for (const auto& [set, spill] : table_) {
    words.insert(words.end(), {set, spill.first, spill.digits.size()});
    words.insert(words.end(), spill.digits.begin(), spill.digits.end());
  }
  return words;
}

std::optional<Spills> Spills::from_words(std::span<const std::uint64_t> words, std::size_t sets) {
  constexpr std::size_t kEnd = LongTotal::Packed::kEnd;
  if (words.empty()) return std::nullopt;
  const std::uint64_t count = words[0];
  Spills spills;
  for (words = words.subspan(1); words.size() >= 3;) {
    const std::uint64_t set = words[0];
    const std::uint64_t length = words[2];
    LongTotal::Packed spill = {words[1], {}};
    words = words.subspan(3);
    if (set >= sets || spill.first >= kEnd || length > std::min(kEnd - spill.first, words.size()))
      return std::nullopt;
    for (const std::uint64_t word : words.first(length)) {
      if (!std::in_range<std::int32_t>(static_cast<std::int64_t>(word))) return std::nullopt;
      spill.digits.push_back(static_cast<std::int32_t>(word));
    }
    words = words.subspan(length);
    if (!spills.table_.emplace(set, std::move(spill)).second) return std::nullopt;
  }
  if (!words.empty() || spills.table_.size() != count) return std::nullopt;
  return spills;
}

}  // namespace tenfold
