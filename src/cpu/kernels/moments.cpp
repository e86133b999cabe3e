// Variances, and the factors of `layer_norm`.

#include "algebra/factors.hpp"
#include "cpu/kernels/moment_reader.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Those of `Formula::centred`.
template <class State, bool kPrecise>
void add_factors(Kernels& kernels, const Request& request) {
  kernels.add_result(DType::float64,
                     request.masked ? kFinishWith<State, finish_inverse_deviation<State, true>>
                                    : kFinishWith<State, finish_inverse_deviation<State, false>>);
  if constexpr (kPrecise) {
    kernels.add_result(DType::float64, kFinishWith<State, finish_element_scale<State>>);
    kernels.add_result(DType::float64, kFinishWith<State, finish_centre<State, true, false>>);
  }
  kernels.add_result(DType::float64, kFinishWith<State, finish_centre<State, !kPrecise, true>>);
}

template <class T>
Kernels moment_kernels_for(DType input, const Request& request) {
  using Plain = MomentReader<T, Reading::every>;
  using State = typename Plain::State;
  const bool filters = request.masked || request.skips_nan();
  Kernels kernels = filters ? kernels_of<MomentReader<T, Reading::unmarked>>(input, request)
                            : kernels_of<Plain>(input, request);
  if constexpr (sizeof(T) == 4) {
    if (!filters && request.is_only_for(DType::float32)) {
      using Variance = StoredAsFloat32<State, finish_variance<State, false>, 1>;
      using Deviation = StoredAsFloat32<State, finish_variance<State, true>, 1>;
      (request.row->finisher == Finisher::variance
           ? finish_with<true, Variance, Plain>
           : finish_with<true, Deviation, Plain>)(kernels, input);
      return kernels;
    }
  }
  follow_filter(kernels, request);
  if (filters) kernels.any_too_few = &any_too_few<State>;
  switch (request.yield) {
    case Yield::results:
    case Yield::error_bound:
    case Yield::exact:
      add_results_of_moments<State>(kernels, request);
      break;
    case Yield::factors:
      add_factors<State, sizeof(T) == 8>(kernels, request);
      break;
    case Yield::state:
      add_planes(kernels);
      if (sizeof(T) == 4) kernels.add_result(DType::float64, &write_zeros);
      if (request.input == DType::float64)
        kernels.add_result(DType::float64, kFinishWith<State, exponent_of<State>>);
      break;
  }
  // Float32 cannot leave the range, and is read again only for the mean of infinities.
  const bool may_need_mean = request.yield == Yield::state || request.wanted.size() > 1;
  if (request.input == DType::float64 || (is_float(request.input) && may_need_mean)) {
    kernels.find_excursions = &find_excursions<State, doubts_of_moments<T>>;
    kernels.second_loops = kLoops<MomentReader<T, Reading::careful>>;
    kernels.second_exponent = sizeof(T) == 8 ? kExponentOfSquares : 0;
  }
  return kernels;
}

}  // namespace

Kernels moment_kernels(const Request& request) {
  return fits_float32(request.input) ? moment_kernels_for<float>(DType::float32, request)
                                     : moment_kernels_for<double>(DType::float64, request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
