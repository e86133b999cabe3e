#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenfold/dims.hpp"

namespace tenfold::graph {

/// An integer as far as it is known before the model runs: a number, a number times a product of
/// symbols, or unknown. A symbol stands for an extent, so it is never negative.
class Dim {
 public:
  constexpr Dim() = default;
  constexpr Dim(std::int64_t number) : factor_(number), symbol_(kNoSymbol) {}

  [[nodiscard]] bool known() const { return symbol_ == kNoSymbol; }
  [[nodiscard]] bool unknown() const { return symbol_ == kUnknown; }
  [[nodiscard]] bool symbolic() const { return !known() && !unknown(); }
  [[nodiscard]] bool is(std::int64_t number) const { return known() && factor_ == number; }
  [[nodiscard]] bool never_negative() const { return !unknown() && factor_ >= 0; }
  /// Of a known `Dim`.
  [[nodiscard]] std::int64_t number() const { return factor_; }

  /// Equal on every run. Unknowns never are, which is why this is not `==`.
  friend bool same(Dim a, Dim b) {
    return !a.unknown() && a.factor_ == b.factor_ && a.symbol_ == b.symbol_;
  }
  /// Unequal on every run.
  friend bool differ(Dim a, Dim b) { return a.known() && b.known() && a.factor_ != b.factor_; }

  /// Unknown if the result overflows or is no single product.
  friend Dim operator+(Dim a, Dim b);
  friend Dim operator-(Dim a, Dim b);

 private:
  friend class Symbols;
  static constexpr std::uint32_t kNoSymbol = 0;
  static constexpr std::uint32_t kUnknown = ~std::uint32_t{0};

  constexpr Dim(std::int64_t factor, std::uint32_t symbol)
      : factor_(factor), symbol_(factor == 0 ? kNoSymbol : symbol) {}

  std::int64_t factor_ = 0;
  std::uint32_t symbol_ = kUnknown;
};

using Shape = std::vector<Dim>;

bool same(std::span<const Dim> a, std::span<const Dim> b);

/// The numbers, if all are known.
std::optional<std::vector<std::int64_t>> numbers_of(std::span<const Dim> dims);

inline Shape shape_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// The symbols of one model, and the arithmetic that needs them.
class Symbols {
 public:
  /// The same symbol for the same name. The name must outlive this object.
  Dim named(std::string_view name);
  /// An extent that equals only itself.
  Dim fresh();
  /// The smaller of `extent` and some number above 1. Where the two broadcast, they are equal.
  Dim capped(Dim extent);
  [[nodiscard]] bool is_capped(Dim dim, Dim extent) const;

  /// Unknown on overflow.
  Dim product(Dim a, Dim b);
  Dim product(std::span<const Dim> dims);
  /// Unknown unless `b` divides `a` on every run.
  Dim quotient(Dim a, Dim b);

  /// "7", "batch" or "4*batch*seq"; nothing if a part has no name.
  [[nodiscard]] std::optional<std::string> name_of(Dim dim) const;
  /// "[batch, ?, 384]"
  [[nodiscard]] std::string text(std::span<const Dim> shape) const;

 private:
  using Atoms = std::vector<std::uint32_t>;
  struct Entry {
    std::string_view name;
    /// Sorted; an atom lists itself.
    Atoms atoms;
    Dim caps = {};
  };

  Dim add_atom(std::string_view name);
  Dim make(std::int64_t factor, const Atoms& atoms);

  std::vector<Entry> entries_ = {Entry{}};
  std::map<std::string_view, std::uint32_t> by_name_;
  std::map<Atoms, std::uint32_t> products_;
};

}  // namespace tenfold::graph
