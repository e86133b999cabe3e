#pragma once

// From an op's row and a dtype to the accumulator and the type that its kernels read.

#include "core/call.hpp"
#include "cuda/worker.hpp"

namespace tenfold::cuda {

template <class Accumulator, class T>
constexpr Sizes sizes_of() {
  return {sizeof(T), sizeof(typename Accumulator::State), Worker<Accumulator, T, false>::kPack,
          Worker<Accumulator, T, true>::kPack};
}

/// Calls `visit.operator()<Accumulator, T>()`.
template <class Visitor>
auto visit_accumulator(const Call& call, const Visitor& visit) {
  return visit_dtype(call.input.dtype, [&]<class Stored>() {
    using Bits = Unsigned<Stored>;
    using T = std::conditional_t<kIsFloat<Stored>, Stored, Bits>;
    const OpRow& row = *call.statistics[0];
    if constexpr (!kIsFloat<T>) {
      if (row.result == ResultRule::wide_integer && !is_float(call.outputs[0].dtype))
        return visit.template operator()<Wrapping, T>();
    }
    switch (row.accumulator) {
      case AccumulatorKind::arg_minimum:
      case AccumulatorKind::arg_maximum:
        return visit.template operator()<ArgExtreme<Bits>, Bits>();
      case AccumulatorKind::minimum:
      case AccumulatorKind::maximum:
      case AccumulatorKind::all:
      case AccumulatorKind::any:
        return visit.template operator()<Extreme<Bits>, Bits>();
      case AccumulatorKind::product:
        return visit.template operator()<Product, T>();
      case AccumulatorKind::exp_sum:
        return visit.template operator()<Exponentials<!kIsFloat<T> || sizeof(T) == 8>, T>();
      case AccumulatorKind::moments:
        return visit.template operator()<Deviations, T>();
      // The sums are left, since the program has refused a statistic without a reader.
      default:
        break;
    }
    using FloatSum = std::conditional_t<sizeof(T) == 8, Float64Sum, Sum>;
    return visit.template operator()<std::conditional_t<kIsFloat<T>, FloatSum, ExactSum>, T>();
  });
}

}  // namespace tenfold::cuda
