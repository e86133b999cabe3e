#pragma once

// What the kernels of all sums in floating point share.

#include "algebra/factors.hpp"
#include "algebra/scaled.hpp"
#include "algebra/totals.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// A total that is not finite may have overflowed on the way. A sum of n squares in `Lane` may have
/// lost n half-steps of the subnormals, which only counts below n times the least normal number.
/// Float64 leaves more room, since a stream may add to the total many times more.
template <class State, class Lane>
HWY_INLINE Doubts doubts_of_total(const typename State::Vector& state, const Constants& constants) {
  const double least = !constants.squares ? 0 : sizeof(Lane) == 8 ? 0x1p-900 : 0x1p-126;
  const auto total = State::total(state);
  return {hn::Not(is_finite(total)),
          magnitude(total) < splat(static_cast<double>(constants.set_size) * least)};
}

/// Makes `Reader`, which scales float64 elements, the second pass.
template <class Reader>
void rescale_when_out_of_range(Kernels& kernels, const Request& request) {
  using State = typename Reader::State;
  kernels.find_excursions = &find_excursions<State, doubts_of_total<State, double>>;
  kernels.second_loops = kLoops<Reader>;
  kernels.second_exponent = request.row->map == Map::square ? kExponentOfSquares : kExponentOfSums;
}

template <class State>
void add_results_of_total(Kernels& kernels, const Request& request) {
  constexpr bool kCompensated = std::is_base_of_v<CompensatedTotal, State>;
  switch (request.yield) {
    case Yield::results:
    case Yield::error_bound:
    case Yield::exact:
      return kernels.add_result(DType::float64, kFinishWith<State, finish_total<State>>);
    case Yield::factors:
      kernels.add_result(DType::float64, request.row->finisher == Finisher::square_root
                                             ? kFinishWith<State, finish_inverse_norm<State>>
                                             : kFinishWith<State, finish_inverse_rms<State>>);
      if constexpr (kCompensated)
        kernels.add_result(DType::float64, kFinishWith<State, finish_element_scale<State>>);
      return;
    case Yield::state:
      break;
  }
  kernels.add_result(DType::float64, &copy_plane);
  kernels.add_result(DType::float64, kCompensated ? &copy_plane : &write_zeros, 1);
  if (request.input == DType::float64)
    kernels.add_result(DType::float64, kFinishWith<State, exponent_of<State>>);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
