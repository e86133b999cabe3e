#pragma once

#include "algebra/lanes.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

/// Two states with lanes of one size, as one state. The planes of the second follow those of the
/// first, so the finishes of either can read them where they lie.
template <class First, class Second>
struct SideBySide {
  static constexpr std::size_t kSplit = First::Vector::kPlanes;
  using Lane = typename First::Lane;
  using Vector = Planes<Lane, kSplit + Second::Vector::kPlanes>;

  static TENFOLD_INLINE Vector of(const typename First::Vector& first,
                                  const typename Second::Vector& second) {
    Vector state;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < Vector::kPlanes; ++p)
      state.plane[p] = p < kSplit ? first.plane[p] : as<Lane>(second.plane[p - kSplit]);
    return state;
  }
  template <class Part, std::size_t kFrom>
  static TENFOLD_INLINE typename Part::Vector part(const Vector& state) {
    typename Part::Vector own;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < Part::Vector::kPlanes; ++p)
      own.plane[p] = as<typename Part::Lane>(state.plane[kFrom + p]);
    return own;
  }

  static TENFOLD_INLINE Vector identity() { return of(First::identity(), Second::identity()); }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return of(First::merge(part<First, 0>(a), part<First, 0>(b)),
              Second::merge(part<Second, kSplit>(a), part<Second, kSplit>(b)));
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
