// The epilogue of a normalisation: each element, with its set's factors.

#include "algebra/math.hpp"
#include "cpu/kernels/families.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// z w + b. Without a fused multiply-add, z w may overflow although the bias brings it back.
template <class V>
HWY_INLINE V affine(V z, V weight, V bias) {
  const V plain = mul_add(z, weight, bias);
  if constexpr (HWY_NATIVE_FMA) return plain;
  const V quarter = splat<LaneOf<V>>(0.25);
  return choose(magnitude(plain) < splat(kInfinity<LaneOf<V>>), plain,
                mul_add(z, weight * quarter, bias * quarter) * splat<LaneOf<V>>(4));
}

template <class T, Formula kFormula>
struct Formulas {
  static constexpr bool kWeighted = kFormula > Formula::scaled;
  static constexpr bool kBiased = kFormula > Formula::scaled_weighted;
  using Factor = std::conditional_t<is_norm(kFormula), double, T>;
  /// Vectors of factors for one of elements.
  static constexpr std::size_t kParts = std::is_same_v<Factor, T> ? 1 : 2;
  static constexpr std::size_t kFactors = factors_of(kFormula, sizeof(T));
  using Factors = Vec<Factor>[kParts][kFactors];

  static HWY_INLINE Vec<double> standardized(Vec<double> x, const Vec<double>* f) {
    if constexpr (sizeof(T) == 4) {
      return (kFormula == Formula::centred ? x - f[kFactors - 1] : x) * f[0];
    } else if constexpr (kFormula == Formula::centred) {
      return (hn::MulSub(x, f[1], f[2]) - f[3]) * f[0];
    } else {
      return x * f[1] * f[0];
    }
  }

  /// The bound of these formulas is relative, so the scaled element must not underflow before a
  /// large weight meets it. Float32 is weighted in float64, and float64 is lifted where it must be.
  static HWY_INLINE Vec<double> scaled(const std::byte* from, const Vec<double>* f,
                                       const std::byte* weights, const std::byte* biases) {
    const auto x = load_doubles<T>(from);
    const auto z = standardized(x, f);
    if constexpr (!kWeighted) return z;
    const auto weight = load_doubles<T>(weights);
    const auto bias = kBiased ? load_doubles<T>(biases) : splat(-0.0);
    const auto y = kBiased ? affine(z, weight, bias) : z * weight;
    if constexpr (sizeof(T) == 8) {
      const auto tiny = both(magnitude(z) < splat(0x1p-1022), magnitude(x) > splat(0.0));
      if (HWY_LIKELY(hn::AllFalse(Tag<double>(), tiny))) return y;
      const auto lifted = (x * splat(0x1p540) * f[1]) * (f[0] * splat(0x1p540));
      return choose(tiny, lifted * (weight * splat(0x1p-540)) * splat(0x1p-540) + bias, y);
    }
    return y;
  }

  static HWY_INLINE Vec<T> of(const std::byte* from, const Factors& factors,
                              const std::byte* weights, const std::byte* biases) {
    constexpr std::size_t kHalf = kVectorBytes / 2;
    const auto* f = factors[0];
    if constexpr (kFormula == Formula::centred && kParts == 2) {
      const auto z = narrow(standardized(load_doubles<T>(from), f),
                            standardized(load_doubles<T>(from + kHalf), factors[1]));
      return affine(z, load<T>(weights), load<T>(biases));
    } else if constexpr (kFormula == Formula::centred) {
      return affine(standardized(load<T>(from), f), load<T>(weights), load<T>(biases));
    } else if constexpr (kParts == 2) {
      return narrow(scaled(from, f, weights, biases),
                    scaled(from + kHalf, factors[1], weights + kHalf, biases + kHalf));
    } else if constexpr (is_norm(kFormula)) {
      return scaled(from, f, weights, biases);
    } else if constexpr (kFormula == Formula::exponential) {
      return exp_of_negative(load<T>(from) - f[0]);
    } else if constexpr (kFormula == Formula::proportion) {
      return load<T>(from) * (splat(T{1}) / f[0]);
    } else if constexpr (kFormula == Formula::exponential_proportion) {
      return exp_of_negative(load<T>(from) - f[0]) * (splat(T{1}) / f[1]);
    } else {
      static_assert(kFormula == Formula::log_proportion);
      return load<T>(from) - f[0] - f[1];
    }
  }
};

/// A weight or a bias along one row. One that does not advance is read from a vector of copies.
template <class T>
class Parameter {
 public:
  HWY_INLINE void start(const Strip& strip, std::ptrdiff_t row) {
    data_ = strip.data + row * strip.row_stride;
    mask_ = strip.advances ? ~std::size_t{0} : 0;
    if (strip.advances) return;
    store(splat(read_element<T>(data_)), copies_);
    data_ = copies_;
  }
  [[nodiscard]] HWY_INLINE const std::byte* at(std::size_t offset) const {
    return data_ + (offset & mask_);
  }

 private:
  alignas(kVectorBytes) std::byte copies_[kVectorBytes] = {};
  const std::byte* data_ = copies_;
  std::size_t mask_ = 0;
};

template <class T, Formula kFormula, bool kAdvances>
HWY_NOINLINE void apply_rows(const Application& given) {
  using F = Formulas<T, kFormula>;
  using Factor = typename F::Factor;
  // A copy, so that stores to the results do not force its fields to be read again.
  const Application a = given;
  const std::size_t last = a.length * sizeof(T) - kVectorBytes;
  Parameter<T> weight;
  Parameter<T> bias;
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(a.rows); ++row) {
    const std::byte* x =
        a.operands[Application::x].data + row * a.operands[Application::x].row_stride;
    std::byte* out = a.out + row * a.out_stride;
    if constexpr (F::kWeighted) weight.start(a.operands[Application::weight], row);
    if constexpr (F::kBiased) bias.start(a.operands[Application::bias], row);
    const std::byte* planes[F::kFactors];
    typename F::Factors factors;
    TENFOLD_UNROLL
    for (std::size_t s = 0; s < F::kFactors; ++s) {
      const Strip& strip = a.operands[Application::factors + s];
      planes[s] = strip.data + row * strip.row_stride;
      for (auto& part : factors) part[s] = splat(read_element<Factor>(planes[s]));
    }
    const auto result_at = [&](std::size_t offset) HWY_ATTR __attribute__((always_inline)) {
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < (kAdvances ? F::kFactors * F::kParts : 0); ++i) {
        factors[i % F::kParts][i / F::kParts] =
            load<Factor>(planes[i / F::kParts] + offset * F::kParts + i % F::kParts * kVectorBytes);
      }
      const Vec<T> value = F::of(x + offset, factors, weight.at(offset), bias.at(offset));
      return kFormula == Formula::exponential ? value : canonical(value);
    };
    // The vectors between the first and the last are aligned in the output, since a store across
    // two cache lines costs double. Those two overlap them, so in place they must be read first.
    const Vec<T> ending = result_at(last);
    const std::size_t unaligned = (0 - reinterpret_cast<std::uintptr_t>(out)) % kVectorBytes;
    const std::size_t skipped = last >= 4 * kVectorBytes ? unaligned / sizeof(T) * sizeof(T) : 0;
    const Vec<T> beginning = skipped != 0 ? result_at(0) : ending;
    std::size_t offset = skipped;
    for (; offset + kVectorBytes < last; offset += 2 * kVectorBytes) {
      TENFOLD_UNROLL
      for (std::size_t line = 0; line < 2 * kVectorBytes; line += tuning::kLineBytes) {
        prefetch<2>(x + offset + line, a.ahead);
        prefetch<2>(out + offset + line, a.ahead_of_out);
      }
      const Vec<T> first = result_at(offset);
      const Vec<T> second = result_at(offset + kVectorBytes);
      store(first, out + offset);
      store(second, out + offset + kVectorBytes);
    }
    if (offset < last) store(result_at(offset), out + offset);
    if (skipped != 0) store(beginning, out);
    store(ending, out + last);
  }
}

template <class T, Formula kFormula>
void apply(const Application& application) {
  (application.operands[Application::factors].advances
       ? apply_rows<T, kFormula, true>
       : apply_rows<T, kFormula, false>)(application);
}

template <class T>
ApplyLoop applier_of(Formula formula) {
  // clang-format off
  switch (formula) {
    case Formula::exponential:            return &apply<T, Formula::exponential>;
    case Formula::proportion:             return &apply<T, Formula::proportion>;
    case Formula::exponential_proportion: return &apply<T, Formula::exponential_proportion>;
    case Formula::log_proportion:         return &apply<T, Formula::log_proportion>;
    case Formula::scaled:                 return &apply<T, Formula::scaled>;
    case Formula::scaled_weighted:        return &apply<T, Formula::scaled_weighted>;
    case Formula::scaled_affine:          return &apply<T, Formula::scaled_affine>;
    case Formula::centred:                break;
  }
  // clang-format on
  return &apply<T, Formula::centred>;
}

}  // namespace

ApplyLoop applier(Formula formula, DType element) {
  return element == DType::float32 ? applier_of<float>(formula) : applier_of<double>(formula);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
