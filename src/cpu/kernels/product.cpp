#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// A float64 fraction (as bits) and an integer exponent, so that no partial product leaves the
/// range. The fraction is in [1, 2), or is zero, infinite or NaN, and then the exponent is moot.
struct ScaledProduct {
  using Lane = std::int64_t;
  using Vector = Planes<Lane, 2>;
  static HWY_INLINE Vector identity() { return {as<Lane>(splat(1.0)), splat(Lane{0})}; }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return split(hn::Mul(fraction(a), fraction(b)), hn::Add(a.plane[1], b.plane[1]));
  }
  static HWY_INLINE Vec<double> fraction(const Vector& state) { return as<double>(state.plane[0]); }

  /// x * 2^exponent, exactly. At the ends of float64's range the fraction is in [2^-52, 4).
  static HWY_INLINE Vector split(Vec<double> x, Vec<Lane> exponent) {
    const auto power = as<Lane>(
        hn::Min(hn::Max(hn::And(x, splat(kInfinity<double>)), splat(0x1p-1022)), splat(0x1p1022)));
    const auto inverse = as<double>(hn::Sub(splat(Lane{2046} << 52), power));
    const auto field = as<Lane>(hn::ShiftRight<52>(as<std::uint64_t>(power)));
    return {as<Lane>(hn::Mul(x, inverse)), hn::Add(hn::Sub(exponent, splat(Lane{1023})), field)};
  }
};

struct ScaleBack {
  explicit ScaleBack(const Constants& /*constants*/) {}

  /// In two steps, of which only the second can round.
  HWY_INLINE Vec<double> operator()(const ScaledProduct::Vector& state) const {
    const auto exponent =
        hn::Min(hn::Max(state.plane[1], splat<std::int64_t>(-2000)), splat<std::int64_t>(2000));
    const auto half = hn::ShiftRight<1>(exponent);
    return canonical(hn::Mul(hn::Mul(ScaledProduct::fraction(state), power_of_two(half)),
                             power_of_two(hn::Sub(exponent, half))));
  }
};

/// One plane of a partial state.
template <std::size_t kPlane>
struct ProductPart {
  explicit ProductPart(const Constants& /*constants*/) {}

  HWY_INLINE Vec<double> operator()(const ScaledProduct::Vector& state) const {
    return kPlane == 0 ? ScaledProduct::fraction(state)
                       : hn::ConvertTo(Tag<double>(), state.plane[1]);
  }
};

constexpr FurtherResult kExponent[] = {
    {DType::float64, kFinishWith<ScaledProduct, ProductPart<1>>}};

/// The same into float32, for which one step is enough.
struct ScaleBackToSingle {
  using State = ScaledProduct;
  using Result = float;
  static constexpr std::size_t kVectors = 2;

  explicit ScaleBackToSingle(const Constants& /*constants*/) {}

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
struct SingleProduct : ReaderDefaults {
  using State = ScaledProduct;
  using Element = float;
  using X = Planes<double, 2>;
  struct Run {
    State::Vector half[2];
  };
  static constexpr std::size_t kLanes = kLanesOf<float>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;
  static constexpr std::size_t kShortRowSteps = 4;
  static constexpr std::size_t kRescalesEvery = 6;

  explicit SingleProduct(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE X read(const std::byte* from) const {
    return {load_doubles<float>(from), load_doubles<float>(from + kVectorBytes / 2)};
  }
  [[nodiscard]] HWY_INLINE X without_first(X x, std::size_t lanes) const {
    return with_first_lanes(x, lanes, 1.0);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {State::identity(), State::identity()}; }
  HWY_INLINE void absorb(Run& run, const X& x, std::size_t /*step*/) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < 2; ++v) {
      run.half[v].plane[0] = as<State::Lane>(hn::Mul(State::fraction(run.half[v]), x.plane[v]));
    }
  }
  HWY_INLINE void rescale(Run& run) const { close(run, {}, run.half); }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < 2; ++v) {
      parts[v] = State::split(State::fraction(run.half[v]), run.half[v].plane[1]);
    }
  }
};

/// The fractions of sixteen float64 values multiply within the normal range.
struct DoubleProduct : ReaderDefaults {
  using State = ScaledProduct;
  using Element = double;
  using Run = ScaledProduct::Vector;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = 16;
  static constexpr std::size_t kShortRowSteps = 8;

  explicit DoubleProduct(const Constants& /*constants*/) {}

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

struct WrappingProduct {
  using Lane = std::uint64_t;
  using Vector = Planes<Lane, 1>;
  static HWY_INLINE Vector identity() { return {splat(Lane{1})}; }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {multiply_wrapping(a.plane[0], b.plane[0])};
  }
};

struct IntegerProduct : ReaderDefaults {
  using State = WrappingProduct;
  using Element = std::uint64_t;
  using Run = Vec<std::uint64_t>;
  static constexpr std::size_t kLanes = kLanesOf<std::uint64_t>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit IntegerProduct(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const { return load<Element>(from); }
  [[nodiscard]] HWY_INLINE Run without_first(Run x, std::size_t lanes) const {
    return hn::IfThenElse(first_lanes<Element>(lanes), start(), x);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(Element{1}); }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const {
    run = multiply_wrapping(run, x);
  }
  HWY_INLINE void close(Run run, const Positions& /*at*/, State::Vector* parts) const {
    parts[0] = {run};
  }
};

}  // namespace

Kernels product_kernels(const Request& request) {
  if (!is_float(request.output)) {
    const DType input = request.input == DType::uint64 ? DType::uint64 : DType::int64;
    return kernels_of<IntegerProduct>(input, DType::int64);
  }
  Kernels kernels;
  if (request.input == DType::float32 && request.output == DType::float32) {
    kernels = fused_if<true, ScaleBackToSingle, SingleProduct>(DType::float32, DType::float32);
  } else {
    kernels = fits_float32(request.input)
                  ? kernels_of<SingleProduct>(DType::float32, DType::float64)
                  : kernels_of<DoubleProduct>(DType::float64, DType::float64);
    kernels.finish = &finish_states<Stored<ScaledProduct, ScaleBack>>;
  }
  if (request.partial) {
    kernels.finish = kFinishWith<ScaledProduct, ProductPart<0>>;
    kernels.further = kExponent;
  }
  kernels.cost = 2;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
