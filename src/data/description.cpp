#include "data/description.hpp"

#include <algorithm>
#include <cmath>

#include "core/bins.hpp"
#include "core/dtype_traits.hpp"
#include "io/scratch.hpp"
#include "plan/slabs.hpp"
#include "tenfold/order.hpp"
#include "tenfold/statistics.hpp"

namespace tenfold::data {
namespace {

/// A sum over no axis converts an element.
template <class Number>
Number as(const View& element, DType dtype) {
  Number number = 0;
  reduce(Op::sum, element, Axes::none(), {&number, dtype});
  return number;
}

Scalar scalar_of(const View& element) {
  if (is_float(element.dtype)) return as<double>(element, DType::float64);
  if (element.dtype == DType::uint64) return as<std::uint64_t>(element, DType::uint64);
  return as<std::int64_t>(element, DType::int64);
}

/// One reading of the elements that are not NaN, and that the mask keeps.
struct Reading {
  Reading(const View& view, const Options& options) {
    std::uint64_t least = 0, greatest = 0;
    const DType dtype = read_as(view.dtype);
    summarize({Op::count, Op::count_nonzero, Op::nanmin, Op::nanmax, Op::nanmean, Op::nanstd}, view,
              Axes::all(),
              {MutableView{&numbers, DType::int64}, MutableView{&nonzero, DType::int64},
               MutableView{&least, dtype}, MutableView{&greatest, dtype},
               MutableView{&statistics.mean, DType::float64},
               MutableView{&statistics.std, DType::float64}},
              options);
    statistics.min = scalar_of({&least, dtype});
    statistics.max = scalar_of({&greatest, dtype});
  }

  [[nodiscard]] bool has_infinity() const {
    return std::isinf(as_double(statistics.min)) || std::isinf(as_double(statistics.max));
  }

  std::int64_t numbers = 0;
  std::int64_t nonzero = 0;
  Description::Statistics statistics;
};

View mask_of_finite(const View& view, io::Scratch& room) {
  std::vector<double> values(kSlabElements);
  // The slabs come in row-major order.
  std::byte* next = room.bytes().data();
  plan::for_each_slab(view.shape, 0, kSlabElements, [&](const plan::Slab& slab) {
    reduce(Op::sum, slab.of(view, view.shape), Axes::none(),
           {values.data(), DType::float64, slab.shape});
    next =
        std::transform(values.begin(), values.begin() + element_count(slab.shape), next,
                       [](double value) { return static_cast<std::byte>(std::isfinite(value)); });
  });
  return {room.bytes().data(), DType::boolean, view.shape};
}

}  // namespace

Description describe(const Tensor& tensor, Executor* executor) {
  Description found = {{}, {}, tensor.dtype, tensor.shape, {}, tensor.refusal};
  if (!tensor.view) return found;
  const View& view = *tensor.view;
  const std::int64_t size = element_count(view.shape);
  Description::Counts& counts = found.counts.emplace(Description::Counts{});
  if (size == 0) return found;
  Options options = {.executor = executor};
  Reading reading(view, options);
  counts = {size - reading.numbers, 0, size - reading.nonzero};
  std::optional<io::Scratch> mask;
  if (reading.numbers > 0 && reading.has_infinity()) {
    options.mask = mask_of_finite(view, mask.emplace(static_cast<std::size_t>(size)));
    reading = Reading(view, options);
    counts.inf = size - counts.nan - reading.numbers;
  }
  if (reading.numbers == 0) return found;
  nanmedian(view, Axes::all(), {&reading.statistics.median, DType::float64}, options);
  found.statistics = reading.statistics;
  return found;
}

Description describe(const Listed& listed, const Tensor& tensor, Executor* executor) {
  Description found = describe(tensor, executor);
  found.is_note = tensor.is_note;
  if (!listed.file.empty()) found.file = listed.file;
  if (!listed.name.empty()) found.name = listed.name;
  return found;
}

Histogram histogram_of(const View& view, const Description::Statistics& statistics) {
  Histogram counts = {};
  const double low = as_double(statistics.min), high = as_double(statistics.max);
  evaluate(Op::histogram, view, Axes::all(),
           MutableView{counts.data(), DType::int64, {std::ssize(counts)}},
           {.edges = even_edges(low, high, std::ssize(counts), DType::float64)});
  // Equal elements all lie on the last edge.
  if (low == high) std::swap(counts.back(), counts[counts.size() / 2]);
  return counts;
}

}  // namespace tenfold::data
