// Both extremes in one pass.

#include <bit>

#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// The least and the greatest as signed integers: a float as its `order_key`.
template <class Value>
struct Bounds {
  using Lane = Signed<Value>;
  using Vector = Planes<Lane, 2>;
  static HWY_INLINE Vector identity() {
    if constexpr (kIsFloat<Value>) {
      return {as<Lane>(splat(kInfinity<Value>)), toggle_order(as<Lane>(splat(-kInfinity<Value>)))};
    } else {
      return {splat(std::numeric_limits<Lane>::max()), splat(std::numeric_limits<Lane>::lowest())};
    }
  }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {hn::Min(a.plane[0], b.plane[0]), hn::Max(a.plane[1], b.plane[1])};
  }
};

template <class Value, std::size_t kPlane>
struct TakeBound {
  explicit TakeBound(const Constants& constants)
      : flip(splat_bits<Value>(constants.flip)), keep(splat_bits<Value>(constants.keep)) {}

  HWY_INLINE Vec<Value> operator()(const typename Bounds<Value>::Vector& state) const {
    if constexpr (kIsFloat<Value>) {
      // A NaN shows in the greatest.
      const auto greatest = as<Value>(toggle_order(state.plane[1]));
      return canonical(hn::IfThenElse(hn::IsNaN(greatest), greatest,
                                      as<Value>(toggle_order(state.plane[kPlane]))));
    } else if constexpr (sizeof(Value) == 1) {
      // `keep` is 1 for bool, any of whose bytes but 0 is true.
      return as<Value>(
          hn::Min(as<std::uint8_t>(hn::Xor(state.plane[kPlane], flip)), as<std::uint8_t>(keep)));
    } else {
      return hn::Xor(state.plane[kPlane], flip);
    }
  }

  Vec<Value> flip;
  Vec<Value> keep;
};

template <class T>
struct BoundsReader : ReaderDefaults {
  using Value = FloatLane<T>;
  using State = Bounds<Value>;
  using Element = T;
  struct Run {
    Vec<Value> least;
    Vec<Value> greatest;
    Mask<Value> saw_nan;
  };
  static constexpr std::size_t kLanes = kLanesOf<Value>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit BoundsReader(const Constants& constants) : flip(splat_bits<Value>(constants.flip)) {}

  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* from) const {
    if constexpr (kIsFloat<T>) {
      return load_floats<T>(from);
    } else {
      return hn::Xor(load<T>(from), flip);
    }
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    using Limits = std::numeric_limits<Value>;
    return {splat<Value>(kIsFloat<T> ? Limits::infinity() : Limits::max()),
            splat<Value>(kIsFloat<T> ? -Limits::infinity() : Limits::lowest()),
            hn::MaskFromVec(splat(Value{0}))};
  }
  HWY_INLINE void absorb(Run& run, Vec<Value> x, std::size_t /*step*/) const {
    run.least = hn::Min(run.least, x);
    run.greatest = hn::Max(run.greatest, x);
    if constexpr (kIsFloat<T>) run.saw_nan = hn::Or(run.saw_nan, hn::IsNaN(x));
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    if constexpr (kIsFloat<T>) {
      parts[0] = {order_key(run.least, run.saw_nan), order_key(run.greatest, run.saw_nan)};
    } else {
      parts[0] = {run.least, run.greatest};
    }
  }

  Vec<Value> flip;
};

/// The dtype stands for any of its size.
template <class Value>
constexpr FurtherResult kGreatest[] = {
    {kIsFloat<Value>
         ? (sizeof(Value) == 4 ? DType::float32 : DType::float64)
         : static_cast<DType>(static_cast<int>(DType::int8) + std::countr_zero(sizeof(Value))),
     kFinishWith<Bounds<Value>, TakeBound<Value, 1>>}};

}  // namespace

Kernels min_max_kernels(const Request& request) {
  Kernels kernels = visit_dtype(request.input, [&]<class T>() {
    using Reader = BoundsReader<Comparable<T>>;
    using Value = typename Reader::Value;
    Kernels made = kernels_of<Reader>(request.input, kGreatest<Value>[0].dtype);
    made.finish = kFinishWith<Bounds<Value>, TakeBound<Value, 0>>;
    made.further = kGreatest<Value>;
    return made;
  });
  kernels.constants.flip = flip_toward(false, request.input);
  if (request.input == DType::boolean) kernels.constants.keep = 1;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
