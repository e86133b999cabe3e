#include <cmath>
#include <tuple>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "cpu/axes/execute.hpp"
#include "cpu/backward/backward.hpp"
#include "cpu/domains/transfer.hpp"
#include "cpu/slope_loops.hpp"

namespace tenfold::cpu {
namespace {

/// The most elements of a line. A line that has been converted stays in the cache.
constexpr std::int64_t kSlopePiece = 8192;
/// The sets are cut into at most so many parts, each with its own sums for the parameters. Those
/// together should have at most the second number of cells.
constexpr std::int64_t kMostSlopeParts = 32;
constexpr std::int64_t kMostParameterCells = std::int64_t{1} << 18U;

/// What the tasks share. In the call, the gradient is the second operand, and the bias has the
/// strides of the cells in which the parameters' gradients are added up.
struct SlopeJob {
  const SeriesJob& job;
  const OpRow& row;
  /// What the loops compute in, and how they find the elements, the gradients and the results.
  DType working;
  DType stored;
  double correction;
};

class SlopeWriter {
 public:
  explicit SlopeWriter(const SlopeJob& shared)
      : shared_(shared),
        job_(shared.job),
        call_(job_.call),
        loops_(job_.table.slope_loops(shared.stored)),
        inner_(job_.schedule.steps[0]),
        has_epilogue_(shared.row.epilogue != Epilogue::none),
        capacity_(in_whole_lanes(std::min(inner_.extent, kSlopePiece))),
        elements_(job_, call_.input, job_.addresses.inputs.first, Along::input, shared.stored,
                  capacity_),
        gradients_(job_, gradient_in(call_), job_.addresses.inputs.second, Along::second,
                   shared.stored, capacity_),
        sink_(job_, shared.stored, capacity_) {
    if (call_.weight) {
      weights_.emplace(job_, *call_.weight, job_.addresses.inputs.weight, Along::weights,
                       shared.working, capacity_);
    }
  }

  /// Returns whether all that it measured is finite.
  bool write(const SeriesOffsets& set, double* of_weights, double* of_biases) {
    const auto [slope, factors] = factors_of(set);
    const auto size = static_cast<std::int64_t>(size_of(shared_.stored));
    const std::int64_t stride = inner_.strides[Along::output];
    const bool is_direct =
        call_.outputs[0].dtype == shared_.stored && !call_.outputs[0].swapped && stride == size;
    for_each_line(set, [&, slope = slope, &factors = factors](const SlopeLine& line,
                                                              const SeriesOffsets& at) {
      const auto cells = [&](double* table) {
        return table != nullptr ? table + at[Along::bias] / 8 : nullptr;
      };
      std::byte* own = static_cast<std::byte*>(job_.addresses.outputs[0]) + at[Along::output];
      loops_.apply(slope, line, factors,
                   {cells(of_weights), cells(of_biases), inner_.strides[Along::bias] / 8},
                   is_direct ? own : sink_.open_line());
      if (is_direct) return;
      sink_.commit_line(sink_.open_line(), at[Along::output], stride,
                        static_cast<std::int64_t>(line.count));
    });
    return is_finite_ && std::isfinite(factors.outer + factors.inner + factors.offset) &&
           std::isfinite(static_cast<float>(factors.scale) * static_cast<float>(factors.outer));
  }

 private:
  static const Operand& gradient_in(const Call& call) {
    if (!call.other) fail(ErrorCode::internal, "the call has no gradient");
    return *call.other;
  }

  /// A tensor's line is brought again only if it is not the one that was brought last.
  struct Held {
    const std::byte* read(Source& source, Along::Role role, const SeriesOffsets& at,
                          const SeriesOffsets& strides, std::int64_t wanted) {
      if (data == nullptr || offset != at[role] || count < wanted)
        *this = {source.along(at, strides, wanted), at[role], wanted};
      return data;
    }

    const std::byte* data = nullptr;
    std::int64_t offset = 0;
    std::int64_t count = 0;
  };

  template <class Visitor>
  void for_each_line(const SeriesOffsets& set, const Visitor& visit) {
    plan::for_each_index(job_.schedule.steps, 1, set, [&](const SeriesOffsets& start) {
      for (std::int64_t first = 0; first < inner_.extent; first += kSlopePiece) {
        check_interrupt();
        const std::int64_t count = std::min(kSlopePiece, inner_.extent - first);
        const SeriesOffsets at = plan::advanced(start, inner_.strides, first);
        SlopeLine line = {as_size(count),
                          held_[0].read(elements_, Along::input, at, inner_.strides, count),
                          nullptr, nullptr};
        if (has_epilogue_)
          line.gradients = held_[1].read(gradients_, Along::second, at, inner_.strides, count);
        if (weights_ && inner_.strides[Along::weights] == 0) {
          line.weight = number_at(held_[2].read(*weights_, Along::weights, at, inner_.strides, 1),
                                  shared_.working);
        } else if (weights_) {
          line.weights = held_[2].read(*weights_, Along::weights, at, inner_.strides, count);
        }
        visit(line, at);
      }
    });
  }

  static double number_at(const std::byte* from, DType dtype) {
    if (dtype == DType::bfloat16) return to_float(read_element<BFloat16>(from));
    return dtype == DType::float32 ? read_element<float>(from) : read_element<double>(from);
  }

  double first_of(Source& source, const SeriesOffsets& set, Held& held) {
    held = {};
    return number_at(source.along(set, inner_.strides, 1), shared_.stored);
  }

  SlopeSums sums_about(const SeriesOffsets& set, double centre) {
    SlopeSums sums;
    for_each_line(set, [&](const SlopeLine& line, const SeriesOffsets&) {
      loops_.add_sums(line, centre, sums);
    });
    return sums;
  }

  /// Its parts add up to more digits than a float64 has.
  struct Mean {
    double centre = 0;
    double rest = 0;
  };

  /// The sums are those about the mean, which it returns too. Float32 has so many digits to spare
  /// in them that any element will do as the centre.
  std::pair<Mean, SlopeSums> centred_sums(const SeriesOffsets& set) {
    const auto count = static_cast<double>(job_.series.length);
    double centre = first_of(elements_, set, held_[0]);
    if (shared_.working == DType::float64) centre += sums_about(set, centre).d / count;
    const SlopeSums sums = sums_about(set, centre);
    const double rest = sums.d / count;
    const double squares = sums.dd - sums.d * rest;
    const double mean = centre + rest;
    return {{mean, centre - mean + rest},
            {0, squares < 0 ? 0 : squares, sums.g, sums.gd - sums.g * rest}};
  }

  std::pair<Slope, SlopeFactors> factors_of(const SeriesOffsets& set) {
    is_finite_ = true;
    return has_epilogue_ ? of_normalization(set) : of_reduction(set);
  }

  std::pair<Slope, SlopeFactors> of_normalization(const SeriesOffsets& set) {
    const Epilogue epilogue = shared_.row.epilogue;
    const bool is_centred = epilogue == Epilogue::layer_norm;
    const auto [mean, sums] =
        is_centred ? centred_sums(set) : std::pair(Mean{}, sums_about(set, 0));
    if (epilogue == Epilogue::softmax) return {Slope::of_softmax, {.offset = -sums.gd}};
    if (epilogue == Epilogue::log_softmax) {
      is_finite_ = !std::isnan(sums.dd);
      return {Slope::of_log_softmax, {.inner = -sums.g}};
    }
    const double squares = checked(sums.dd);
    if (epilogue == Epilogue::l2_normalize) {
      const double length = std::sqrt(squares);
      const double scale = 1 / (length < call_.epsilon ? call_.epsilon : length);
      return {Slope::of_norm, {0, scale, length < call_.epsilon ? 0 : -sums.gd * scale, 0, scale}};
    }
    const auto count = static_cast<double>(job_.series.length);
    const double scale = 1 / std::sqrt(squares / count + call_.epsilon);
    return {Slope::of_norm,
            {mean.centre, scale, -sums.gd * scale / count, is_centred ? -sums.g / count : 0, scale,
             mean.rest}};
  }

  /// As in PyTorch, the slope of a norm or a deviation of 0 is 0.
  std::pair<Slope, SlopeFactors> of_reduction(const SeriesOffsets& set) {
    const OpRow& row = shared_.row;
    const double gradient = first_of(gradients_, set, held_[1]);
    const auto inverse = [](double value) { return value == 0 ? 0 : 1 / value; };
    if (row.accumulator == AccumulatorKind::exp_sum) {
      double most = -std::numeric_limits<double>::infinity();
      double total = 0;
      for_each_line(set, [&](const SlopeLine& line, const SeriesOffsets&) {
        most = std::max(most, loops_.greatest(line));
      });
      for_each_line(set, [&](const SlopeLine& line, const SeriesOffsets&) {
        total += loops_.sum_exponentials(line, most);
      });
      return {Slope::exponential, {.centre = most, .outer = gradient / total}};
    }
    if (row.accumulator == AccumulatorKind::moments) {
      const auto [mean, sums] = centred_sums(set);
      const double freedom =
          std::max(static_cast<double>(job_.series.length) - shared_.correction, 0.0);
      const double squares = checked(sums.dd);
      if (row.finisher == Finisher::variance)
        return {Slope::linear,
                {.centre = mean.centre, .outer = 2 * gradient / freedom, .rest = mean.rest}};
      return {Slope::linear,
              {mean.centre, inverse(std::sqrt(squares / freedom)), 0, 0, gradient / freedom,
               mean.rest}};
    }
    if (row.map == Map::absolute) return {Slope::sign, {.outer = gradient}};
    if (row.finisher == Finisher::identity) {
      // Only a gradient of 0 could be spoiled by an element that is not finite.
      if (gradient == 0) checked(sums_about(set, 1).dd);
      return {Slope::linear, {.outer = 2 * gradient}};
    }
    const double length = std::sqrt(checked(sums_about(set, 0).dd));
    return {Slope::linear, {.scale = inverse(length), .outer = gradient}};
  }

  /// A sum of squares that has overflowed would make the slopes 0, so it makes them NaN instead.
  /// One that may have underflowed is reported.
  double checked(double squares) {
    is_finite_ =
        std::isfinite(squares) && (shared_.working == DType::float32 || squares > 0x1p-900);
    return std::isinf(squares) ? std::numeric_limits<double>::quiet_NaN() : squares;
  }

  const SlopeJob& shared_;
  const SeriesJob& job_;
  const Call& call_;
  const SlopeLoops& loops_;
  const plan::SeriesLoop& inner_;
  bool has_epilogue_;
  std::size_t capacity_;
  Source elements_;
  Source gradients_;
  Sink sink_;
  std::optional<Source> weights_;
  Held held_[3];
  bool is_finite_ = true;
};

/// A reduction's gradient, with the reduced axes kept.
View with_kept_axes(View gradient, const Dims& shape, const Axes& axes) {
  const Dims kept = result_shape(shape, axes, true);
  if (gradient.shape != kept && gradient.shape != result_shape(shape, axes)) {
    fail(ErrorCode::shape_mismatch, "the gradient has shape {}, but the result has {}",
         to_string(gradient.shape), to_string(kept));
  }
  if (gradient.shape == kept) return gradient;
  const Dims given = checked_strides(gradient, "gradient");
  gradient.shape = kept;
  gradient.strides.clear();
  for (std::size_t axis = 0, next = 0; axis < shape.size(); ++axis)
    gradient.strides.push_back((axes.mask(shape.size()) >> axis & 1U) != 0 ? 0 : given[next++]);
  return gradient;
}

/// The cells of the parameters' gradients. Those along the call's innermost loop are adjacent.
View cells_for(const Call& call, const Dims& shape) {
  View cells = {nullptr, DType::float64, shape, shape};
  const std::size_t rank = call.space.shape.size();
  if (shape.size() > rank) return {nullptr, DType::float64, shape};
  Dims order;
  for (std::size_t axis = shape.size(); axis-- > 0;)
    order.push_back(static_cast<std::int64_t>(axis));
  std::ranges::sort(order, {}, [&](std::int64_t own) {
    const std::size_t axis = as_size(own) + rank - shape.size();
    const auto stride = static_cast<std::uint64_t>(std::abs(call.input.strides[axis]));
    return std::tuple(!call.space.reduces(axis), stride - 1, -own);
  });
  std::int64_t stride = sizeof(double);
  for (const std::int64_t axis : order)
    cells.strides[as_size(axis)] = std::exchange(stride, stride * shape[as_size(axis)]);
  return cells;
}

/// Rounds the sum of the parts' tables, which lie `pitch` cells apart, into a gradient.
void add_parts(const KernelTable& table, View cells, std::int64_t parts, std::size_t pitch,
               const MutableView& to) {
  auto* first = static_cast<double*>(const_cast<void*>(cells.data));
  const std::size_t count = as_size(element_count(cells.shape));
  for (std::size_t part = 1; part < as_size(parts); ++part) {
    for (std::size_t i = 0; i < count; ++i) first[i] += first[part * pitch + i];
  }
  const Call call(Op::sum, cells, Axes::none(), to, {});
  call.check({{cells.data}, {&to.data, 1}});
  execute(Program(call, table), {{cells.data}, {&to.data, 1}}, &serial_executor());
}

}  // namespace

bool backward_over_axes(const KernelTable& table, Op op, const View& saved, const Axes& axes,
                        const View& gradient, const Gradients& gradients, const Options& options) {
  const OpRow& row = row_of(op);
  const bool has_epilogue = row.epilogue != Epilogue::none;
  // A normalisation's call has an output of the input's shape, as a backward pass has.
  Call call(has_epilogue ? op : Op::softmax, saved, axes, gradients.input,
            {.weight = options.weight, .eps = options.eps});
  const Dims& shape = call.space.shape;
  if (has_epilogue && gradient.shape != shape) {
    fail(ErrorCode::shape_mismatch, "the gradient has shape {}, but the result has {}",
         to_string(gradient.shape), to_string(shape));
  }
  call.other.emplace(has_epilogue ? gradient : with_kept_axes(gradient, shape, axes), shape,
                     "gradient", call.device);
  const Inputs inputs = {saved.data, gradient.data, nullptr,
                         options.weight ? options.weight->data : nullptr};
  const Addresses addresses = {inputs, {&gradients.input.data, 1}};
  call.check(addresses);
  if (overlap(saved.data, call.input.span, gradients.input.data, call.outputs[0].span) ||
      call.overwrites_inputs(addresses))
    fail(ErrorCode::invalid_argument, "the gradient of the input overlaps what is read");
  const DType working = fits_float32(gradient.dtype) ? call.working_dtype() : DType::float64;

  const std::optional<MutableView>& parameter =
      gradients.weight ? gradients.weight : gradients.bias;
  View cells = cells_for(call, parameter ? parameter->shape : Dims());
  call.bias.emplace(cells, shape, "gradient of a parameter", call.device);
  const std::int64_t count = parameter ? element_count(cells.shape) : 0;
  const Series series(call.space.set_size);
  const plan::SeriesSchedule schedule(call, series);
  const std::int64_t sets = series.length == 0 ? 0 : schedule.series_count;
  const std::int64_t parts = std::clamp<std::int64_t>(
      std::min(kMostParameterCells / (count + 1), sets / 2), 1, kMostSlopeParts);
  // A line's last step may reach two vectors past its cells.
  const Buffer<double> tables(as_size(count) + 2 * kFoldLanes, 2 * as_size(parts));

  const DefaultFloatMode mode;
  std::atomic<std::uint32_t> too_few = 0;
  std::atomic<bool> is_finite = true;
  const SeriesJob job = {call, series, schedule, table, addresses, nullptr, too_few};
  const bool are_bfloat16 = saved.dtype == DType::bfloat16 && gradient.dtype == saved.dtype &&
                            gradients.input.dtype == saved.dtype && working == DType::float32;
  const SlopeJob shared = {job, row, working, are_bfloat16 ? saved.dtype : working,
                           options.correction};
  with_threads(job.work(), options.executor, [&](Executor* threads) {
    share(threads, parts, job.work(), [&](Range own) {
      SlopeWriter writer(shared);
      for (std::int64_t part = own.first; part < own.end; ++part) {
        double* of_weights = tables.row(2 * as_size(part));
        std::fill_n(of_weights, 2 * tables.pitch(), 0);
        const auto start = [&](Int128 each) {
          return static_cast<std::int64_t>(each * sets / parts);
        };
        for (std::int64_t set = start(part), end = start(part + 1); set < end; ++set) {
          if (!writer.write(schedule.start_of(set), gradients.weight ? of_weights : nullptr,
                            gradients.bias ? of_weights + tables.pitch() : nullptr))
            is_finite = false;
        }
      }
    });
  });
  cells.data = tables.row(0);
  if (gradients.weight) add_parts(table, cells, parts, 2 * tables.pitch(), *gradients.weight);
  cells.data = tables.row(1);
  if (gradients.bias) add_parts(table, cells, parts, 2 * tables.pitch(), *gradients.bias);
  return is_finite;
}

}  // namespace tenfold::cpu
