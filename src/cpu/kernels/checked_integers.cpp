// Sums and products of integers that know whether they fit.

#include "algebra/checked_integers.hpp"

#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// What it reads is a state already.
template <class Kind>
struct MergingReader : ReaderDefaults {
  using State = Kind;
  using Element = Word;
  using Run = typename State::Vector;
  static constexpr std::size_t kLanes = kLanesOf<Word>;

  explicit MergingReader(const Constants& constants) : sign_bit(constants.sign_bit) {}

  [[nodiscard]] HWY_INLINE Run without_first(Run term, std::size_t lanes) const {
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < Run::kPlanes; ++p)
      term.plane[p] = choose(first_lanes<Word>(lanes), start().plane[p], term.plane[p]);
    return term;
  }
  [[nodiscard]] HWY_INLINE Run start() const { return State::identity(); }
  HWY_INLINE void absorb(Run& run, const Run& term, std::size_t /*step*/) const {
    run = State::merge(run, term);
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, Run* parts) const {
    parts[0] = run;
  }

  Word sign_bit;
};

template <class Kind, Map kMap>
struct CheckedReader : MergingReader<Kind> {
  using MergingReader<Kind>::MergingReader;

  [[nodiscard]] HWY_INLINE typename Kind::Vector read(const std::byte* from) const {
    return Kind::of(load<Word>(from), kMap, this->sign_bit);
  }
};

/// It only runs where the fast loop has left a doubt, so it is made to be small.
struct CheckedPairSum : MergingReader<CheckedPairTotal> {
  static constexpr bool kPaired = true;
  static constexpr std::size_t kRunsAtOnce = 1;

  explicit CheckedPairSum(const Constants& constants)
      : MergingReader(constants), is_distance(constants.squares) {}

  [[nodiscard]] HWY_NOINLINE Run read(const std::byte* from, const std::byte* beside) const {
    return State::of(load<Word>(from), load<Word>(beside), is_distance, sign_bit);
  }

  bool is_distance;
};

template <class Reader>
Kernels checked_kernels_of(DType input, const Request& request) {
  Kernels kernels = kernels_of<Reader>(input, request);
  if (request.yield == Yield::state) {
    add_planes(kernels, DType::int64);
    return kernels;
  }
  kernels.add_result(widest_like(request.output()), &copy_plane);
  if (request.overflow != Overflow::wraps)
    kernels.any_overflow = &any_overflow<typename Reader::State>;
  return kernels;
}

}  // namespace

Kernels checked_integer_kernels(const Request& request) {
  const OpRow& row = *request.row;
  if (operands_of(row) == 2) {
    Kernels kernels = checked_kernels_of<CheckedPairSum>(DType::int64, request);
    kernels.constants.squares = row.map == Map::squared_difference;
    kernels.constants.sign_bit =
        sign_bit_of(integer_range(common_dtype(request.input, request.other)));
    return kernels;
  }
  const DType input = widest_like(request.input);
  if (row.accumulator == AccumulatorKind::product)
    return checked_kernels_of<CheckedReader<CheckedProduct, Map::identity>>(input, request);
  return visit_map(row.map, [&]<Map kMap>() {
    return checked_kernels_of<CheckedReader<CheckedTotal, kMap>>(input, request);
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
