// The second half of a normalisation: each element, with its set's statistics.

#include "cpu/kernels/families.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class T, Formula kFormula>
struct Formulas {
  static constexpr bool kAffine = kFormula == Formula::scaled || kFormula == Formula::centred;
  using Statistic = std::conditional_t<kAffine, double, T>;
  /// Vectors of statistics for one of elements.
  static constexpr std::size_t kParts = std::is_same_v<Statistic, T> ? 1 : 2;
  static constexpr std::size_t kStatistics = statistics_of(kFormula, sizeof(T));
  using Statistics = Vec<Statistic>[kParts][kStatistics];

  static HWY_INLINE Vec<double> standardized(Vec<double> x, const Vec<double>* s) {
    if constexpr (sizeof(T) == 4) {
      return (kFormula == Formula::centred ? x - s[kStatistics - 1] : x) * s[0];
    } else if constexpr (kFormula == Formula::centred) {
      return (hn::MulSub(x, s[1], s[2]) - s[3]) * s[0];
    } else {
      return x * s[1] * s[0];
    }
  }

  static HWY_INLINE Vec<T> of(const std::byte* from, const Statistics& statistics) {
    const auto* s = statistics[0];
    if constexpr (kParts == 2) {
      return narrow(standardized(load_doubles<T>(from), s),
                    standardized(load_doubles<T>(from + kVectorBytes / 2), statistics[1]));
    } else if constexpr (kAffine) {
      return standardized(load<T>(from), s);
    } else if constexpr (kFormula == Formula::exponential) {
      return exp_of_negative(load<T>(from) - s[0]);
    } else if constexpr (kFormula == Formula::proportion) {
      return load<T>(from) * (splat(T{1}) / s[0]);
    } else if constexpr (kFormula == Formula::exponential_proportion) {
      return exp_of_negative(load<T>(from) - s[0]) * (splat(T{1}) / s[1]);
    } else {
      return load<T>(from) - s[0] - s[1];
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
  [[nodiscard]] HWY_INLINE Vec<T> at(std::size_t offset) const {
    return load<T>(data_ + (offset & mask_));
  }

 private:
  const std::byte* data_ = nullptr;
  std::size_t mask_ = 0;
  alignas(kVectorBytes) std::byte copies_[kVectorBytes] = {};
};

template <class T, Formula kFormula, bool kAdvances>
HWY_NOINLINE void apply_rows(const Application& given) {
  using F = Formulas<T, kFormula>;
  using Statistic = typename F::Statistic;
  // A copy, so that stores to the results do not force its fields to be read again.
  const Application a = given;
  const std::size_t last = a.length * sizeof(T) - kVectorBytes;
  Parameter<T> weight;
  Parameter<T> bias;
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(a.rows); ++row) {
    const std::byte* x =
        a.operands[Application::x].data + row * a.operands[Application::x].row_stride;
    std::byte* out = a.out + row * a.out_stride;
    if constexpr (F::kAffine) {
      weight.start(a.operands[Application::weight], row);
      bias.start(a.operands[Application::bias], row);
    }
    const std::byte* planes[F::kStatistics];
    typename F::Statistics statistics;
    TENFOLD_UNROLL
    for (std::size_t s = 0; s < F::kStatistics; ++s) {
      const Strip& strip = a.operands[Application::statistics + s];
      planes[s] = strip.data + row * strip.row_stride;
      for (auto& part : statistics) part[s] = splat(read_element<Statistic>(planes[s]));
    }
    const auto result_at = [&](std::size_t offset) HWY_ATTR __attribute__((always_inline)) {
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < (kAdvances ? F::kStatistics * F::kParts : 0); ++i) {
        statistics[i % F::kParts][i / F::kParts] = load<Statistic>(
            planes[i / F::kParts] + offset * F::kParts + i % F::kParts * kVectorBytes);
      }
      const Vec<T> value = F::of(x + offset, statistics);
      if constexpr (kFormula == Formula::exponential) return value;
      return canonical(F::kAffine ? hn::MulAdd(value, weight.at(offset), bias.at(offset)) : value);
    };
    // The last vector overlaps the one before, so in place it must be read first.
    const Vec<T> ending = result_at(last);
    std::size_t offset = 0;
    for (; offset + kVectorBytes < last; offset += 2 * kVectorBytes) {
      __builtin_prefetch(x + offset + a.ahead, 0, 2);
      const Vec<T> first = result_at(offset);
      const Vec<T> second = result_at(offset + kVectorBytes);
      store(first, out + offset);
      store(second, out + offset + kVectorBytes);
    }
    if (offset < last) store(result_at(offset), out + offset);
    store(ending, out + last);
  }
}

template <class T, Formula kFormula>
void apply(const Application& application) {
  (application.operands[Application::statistics].advances
       ? apply_rows<T, kFormula, true>
       : apply_rows<T, kFormula, false>)(application);
}

template <class T>
constexpr ApplyLoop kAppliers[] = {&apply<T, Formula::exponential>,
                                   &apply<T, Formula::proportion>,
                                   &apply<T, Formula::exponential_proportion>,
                                   &apply<T, Formula::log_proportion>,
                                   &apply<T, Formula::scaled>,
                                   &apply<T, Formula::centred>};

}  // namespace

ApplyLoop applier(Formula formula, DType element) {
  return (element == DType::float32 ? kAppliers<float>
                                    : kAppliers<double>)[static_cast<std::size_t>(formula)];
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
