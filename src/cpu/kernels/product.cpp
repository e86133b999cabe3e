#include "algebra/products.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// `finish_product` for float32 results, for which one step of scaling is enough.
struct Float32ProductFinish {
  using State = ScaledProduct;
  using Result = float;
  static constexpr std::size_t kVectors = 2;

  explicit Float32ProductFinish(const Constants& /*constants*/) {}

  HWY_INLINE void operator()(const State::Vector* states, std::byte* results) const {
    store(canonical(narrow(scaled(states[0]), scaled(states[1]))), results);
  }
  static HWY_INLINE Vec<double> scaled(const State::Vector& state) {
    // Added to these bits, an exponent becomes a double, whose limits are cheaper than an
    // integer's.
    const auto zero = splat(kRounder<double> + kExponentBias<double>);
    const auto exponent = as<double>(hn::Add(state.plane[1], as<State::Lane>(zero)));
    const auto limited = hn::Min(hn::Max(exponent, zero - splat(500.0)), zero + splat(500.0));
    return hn::Mul(State::fraction(state), as<double>(hn::ShiftLeft<52>(as<State::Lane>(limited))));
  }
};

/// Six float32 values multiply within float64's normal range, so the exponent is taken out as
/// often.
template <std::size_t kVectors>
struct Float32Product : ReaderDefaults {
  using State = ScaledProduct;
  using Element = float;
  using X = Planes<double, kVectors>;
  struct Run {
    State::Vector part[kVectors];
  };
  static constexpr std::size_t kLanes = kVectors * kLanesOf<double>;
  static constexpr std::size_t kShortRowSteps = 8 / kVectors;
  static constexpr bool kRounds = true;
  static constexpr std::size_t kConsolidatesEvery = 6;

  explicit Float32Product(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE X read(const std::byte* from) const {
    X x;
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v)
      x.plane[v] = load_doubles<float>(from + v * kVectorBytes / 2);
    return x;
  }
  [[nodiscard]] HWY_INLINE X without_first(X x, std::size_t lanes) const {
    return with_first_lanes(x, lanes, 1.0);
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    Run run;
    for (auto& part : run.part) part = State::identity();
    return run;
  }
  HWY_INLINE void absorb(Run& run, const X& x, std::size_t /*step*/) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      run.part[v].plane[0] = as<State::Lane>(hn::Mul(State::fraction(run.part[v]), x.plane[v]));
    }
  }
  HWY_INLINE void consolidate(Run& run) const { close(run, {}, run.part); }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      parts[v] = State::split(State::fraction(run.part[v]), run.part[v].plane[1]);
    }
  }
};

/// The fractions of sixteen float64 values multiply within the normal range.
struct Float64Product : ReaderDefaults {
  using State = ScaledProduct;
  using Element = double;
  using Run = ScaledProduct::Vector;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = 16;
  static constexpr std::size_t kShortRowSteps = 8;
  static constexpr bool kRounds = true;

  explicit Float64Product(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Vec<double> read(const std::byte* from) const {
    return load<double>(from);
  }
  [[nodiscard]] HWY_INLINE Vec<double> without_first(Vec<double> x, std::size_t lanes) const {
    return hn::IfThenElse(first_lanes<double>(lanes), splat(1.0), x);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return State::identity(); }
  HWY_INLINE void absorb(Run& run, Vec<double> x, std::size_t /*step*/) const {
    const Run parts = State::split(x, run.plane[1]);
    run = {as<State::Lane>(hn::Mul(State::fraction(run), State::fraction(parts))), parts.plane[1]};
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, Run* parts) const {
    parts[0] = State::split(State::fraction(run), run.plane[1]);
  }
};

}  // namespace

Kernels product_kernels(const Request& request) {
  if (!is_float(request.output())) return checked_integer_kernels(request);
  Kernels kernels = fits_float32(request.input)
                        ? kernels_of<Float32Product<1>>(DType::float32, request)
                        : kernels_of<Float64Product>(DType::float64, request);
  if (request.yield == Yield::state) {
    add_planes(kernels);
  } else if (request.input == DType::float32 && request.is_only_for(DType::float32)) {
    finish_with<true, Float32ProductFinish, Float32Product<2>>(kernels, DType::float32);
  } else {
    kernels.add_result(DType::float64, kFinishWith<ScaledProduct, finish_product>);
  }
  kernels.cost = 2;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
