#pragma once

// From an op's row and a dtype to the accumulator and the type that its kernels read.

#include "core/problem.hpp"
#include "cuda/extremes.hpp"
#include "cuda/sums.hpp"
#include "cuda/worker.hpp"

namespace tenfold::cuda {

template <std::size_t kBytes>
using BitsOf = std::conditional_t<
    kBytes == 1, std::uint8_t,
    std::conditional_t<kBytes == 2, std::uint16_t,
                       std::conditional_t<kBytes == 4, std::uint32_t, std::uint64_t>>>;

template <class Accumulator, class T>
constexpr Sizes sizes_of() {
  return {sizeof(T), sizeof(typename Accumulator::State), Worker<Accumulator, T, false>::kPack,
          Worker<Accumulator, T, true>::kPack};
}

/// Calls `visit.operator()<Accumulator, T>()`.
template <class Visitor>
auto visit_accumulator(const Problem& problem, const Visitor& visit) {
  return visit_dtype(problem.input_dtype, [&]<class Stored>() {
    using Bits = BitsOf<sizeof(Stored)>;
    using T = std::conditional_t<kIsFloat<Stored>, Stored, Bits>;
    const OpRow& row = *problem.row;
    if (row.result == ResultRule::index) return visit.template operator()<ArgExtreme<Bits>, Bits>();
    if (!lets_caller_choose_dtype(row)) return visit.template operator()<Extreme<Bits>, Bits>();
    if constexpr (!kIsFloat<T>) {
      if (row.result == ResultRule::wide_integer && !is_float(problem.output_dtype))
        return visit.template operator()<Wrapping, T>();
    }
    if (row.accumulator == AccumulatorKind::product) return visit.template operator()<Product, T>();
    if (row.accumulator == AccumulatorKind::exp_sum) return visit.template operator()<ExpSum, T>();
    if (row.accumulator == AccumulatorKind::moments) return visit.template operator()<Moments, T>();
    return visit
        .template operator()<std::conditional_t<std::is_same_v<T, double>, WideSum,
                                                std::conditional_t<kIsFloat<T>, Sum, ExactSum>>,
                             T>();
  });
}

}  // namespace tenfold::cuda
