#include "stream/state.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "cpu/execute.hpp"
#include "cpu/instruction_sets.hpp"

namespace tenfold::stream {
namespace {

bool has(std::uint32_t mask, std::size_t axis) { return (mask >> axis & 1U) != 0; }

/// The rank, if no axis is reduced.
std::size_t first_of(std::uint32_t mask, std::size_t rank) {
  return std::min<std::size_t>(std::countr_zero(mask), rank);
}

std::int64_t checked_sum(std::int64_t a, Int128 b) {
  if (a + b > std::numeric_limits<std::int64_t>::max())
    fail(ErrorCode::limit_exceeded, "an index in the whole array is over 2^63");
  return static_cast<std::int64_t>(a + b);
}

/// For each axis in `mask`, its step in a row-major count through those axes; 0 for the others.
Dims steps_through(const Dims& shape, std::uint32_t mask) {
  Dims steps = shape;
  std::int64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    steps[axis] = has(mask, axis) ? step : 0;
    if (has(mask, axis)) step *= shape[axis];
  }
  return steps;
}

/// Takes a count through the axes in `mask` of `shape`, and counts the same place by `steps`.
std::int64_t recount(std::int64_t number, const Dims& shape, std::uint32_t mask,
                     const Dims& steps) {
  std::int64_t total = 0;
  for (std::size_t axis = shape.size(); axis-- > 0 && number > 0;) {
    if (!has(mask, axis)) continue;
    const bool inside = number < shape[axis];
    total += (inside ? number : number % shape[axis]) * steps[axis];
    number = inside ? 0 : number / shape[axis];
  }
  return total;
}

std::int64_t dot(const Dims& offset, const Dims& steps) {
  std::int64_t total = 0;
  for (std::size_t axis = 0; axis < offset.size(); ++axis)
    total = checked_sum(total, Int128{offset[axis]} * steps[axis]);
  return total;
}

/// One chunk, reduced by the engine as far as a cell needs.
class ReducedChunk {
 public:
  ReducedChunk(const Rule& rule, const View& chunk, const Axes& axes, const ChunkOptions& given)
      : rule_(rule) {
    const bool of_input = rule.family == Family::arg || rule.row->result == ResultRule::input;
    const bool as_result = rule.family == Family::wrapping || rule.family == Family::extremes;
    dtypes_.fill(of_input ? chunk.dtype : as_result ? rule.result : DType::float64);
    const bool two =
        rule.family == Family::arg || rule.row->accumulator == AccumulatorKind::extremes;
    if (two) dtypes_[1] = second_dtype(*rule.row, dtypes_[0]);
    const Dims shape = result_shape(chunk.shape, axes);
    const MutableView second = {nullptr, dtypes_[1], shape};
    const cpu::Program program(rule.row->op, chunk, axes, {nullptr, dtypes_[0], shape},
                               {.last = rule.last, .mask = given.mask}, cpu::active_table(),
                               {.second_output = two ? &second : nullptr,
                                .partial = !as_result && rule.family != Family::exp_sum});
    set_size_ = program.problem.set_size;
    count_ = static_cast<std::size_t>(program.problem.output_count);
    planes_ = program.result_count;
    room_.resize(planes_ * count_);
    cpu::Tensors tensors = {chunk.data, {}, given.mask ? given.mask->data : nullptr};
    for (std::size_t p = 0; p < planes_; ++p) tensors.outputs[p] = room_.data() + p * count_;
    cpu::execute(program, tensors, given.executor);
  }

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] Cell cell(std::size_t output) const {
    std::array<Real, cpu::kMaxResults> values = {};
    for (std::size_t p = 0; p < planes_; ++p) {
      const auto* plane = reinterpret_cast<const std::byte*>(room_.data() + p * count_);
      values[p] = dtypes_[p] == DType::float64
                      ? room_[p * count_ + output]
                      : load_real(plane + output * size_of(dtypes_[p]), dtypes_[p], false);
    }
    return rule_.cell_of(values, set_size_);
  }

 private:
  const Rule& rule_;
  std::array<DType, cpu::kMaxResults> dtypes_;
  std::int64_t set_size_;
  std::size_t count_;
  std::size_t planes_;
  std::vector<double> room_;
};

std::string describe(const Axes& axes) {
  return axes.is_all() ? "all axes" : "axes " + to_string(axes.list());
}

}  // namespace

State::State(Op op, const Axes& axes, const AccumulatorOptions& options)
    : row(&row_of(op)), axes(axes), options(options) {
  if (!has_one_operand(*row))
    fail(ErrorCode::invalid_argument,
         "an accumulator takes reductions of one operand, which {} is not", row->name);
  check_options(
      *row, {.last = options.last, .initial = options.initial, .correction = options.correction});
  if (options.dtype && !is_float(*options.dtype) && row->result == ResultRule::real) {
    fail(ErrorCode::unsupported_dtype, "an accumulated {} cannot give {}; ask for a float type",
         row->name, name_of(*options.dtype));
  }
  if (!options.shape) return;
  element_count(*options.shape);
  static_cast<void>(axes.mask(options.shape->size()));
}

DType State::input_dtype() const {
  if (!dtype)
    fail(ErrorCode::empty_reduction,
         "the accumulator has had no chunk, so its result has no type or shape");
  return *dtype;
}

DType State::result_dtype(DType input) const {
  const DType result = options.dtype.value_or(tenfold::result_dtype(row->op, input));
  check_result_dtype(*row, input, result);
  return result;
}

/// Without the whole's shape, only the reduced axes may vary; and for an arg op, only the first.
void State::check_fits(const Dims& whole, const Dims& part, const char* what) const {
  bool fits = part.size() == whole.size();
  const std::uint32_t mask = axes.mask(whole.size());
  for (std::size_t axis = 0; fits && !options.shape && axis < whole.size(); ++axis) {
    const bool open = has(mask, axis) &&
                      (row->result != ResultRule::index || axis == first_of(mask, whole.size()));
    fits = open || part[axis] == whole[axis];
  }
  if (!fits) {
    fail(ErrorCode::shape_mismatch, "{} of shape {} does not fit {} of shape {}, reduced over {}",
         what, to_string(part), options.shape ? "the whole" : "earlier chunks", to_string(whole),
         describe(axes));
  }
}

Dims State::offset_of(const Dims& whole, const View& chunk,
                      const std::optional<Dims>& given) const {
  const std::size_t rank = whole.size();
  const std::uint32_t mask = axes.mask(rank);
  const std::size_t first = first_of(mask, rank);
  const bool in_full = given && given->size() == rank;
  if (given && !in_full && (given->size() != 1 || first == rank)) {
    fail(ErrorCode::invalid_argument,
         "the offset {} must have {} entries, or one for the first reduced axis", to_string(*given),
         rank);
  }
  if (!given && first == rank && dtype)
    fail(ErrorCode::invalid_argument, "with no axis reduced, a further chunk needs an offset");
  Dims offset = whole;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    offset[axis] = given && in_full ? (*given)[axis]
                   : axis != first  ? 0
                   : given          ? (*given)[0]
                                    : end;
    const bool bounded =
        options.shape || (axis != first && (!has(mask, axis) || row->result == ResultRule::index));
    const std::int64_t reach = offset[axis] < 0 ? 0 : checked_sum(offset[axis], chunk.shape[axis]);
    const bool strays = offset[axis] < 0 || (bounded && reach > whole[axis]);
    if (strays || (bounded && !in_full && axis != first && reach != whole[axis])) {
      fail(ErrorCode::shape_mismatch,
           "a chunk of shape {} at offset {} along axis {} {} the whole, of shape {}{}",
           to_string(chunk.shape), offset[axis], axis,
           strays ? "lies outside" : "is only a part of", to_string(whole),
           !strays         ? "; give its offset along every axis"
           : options.shape ? ""
                           : " so far; give the accumulator a shape");
    }
  }
  return offset;
}

void State::update(const View& chunk, const ChunkOptions& chunk_options) {
  if (dtype && chunk.dtype != *dtype) {
    fail(ErrorCode::unsupported_dtype, "a chunk of {} cannot follow chunks of {}",
         name_of(chunk.dtype), name_of(*dtype));
  }
  const Dims whole = dtype ? shape : options.shape.value_or(chunk.shape);
  const bool is_empty = element_count(chunk.shape) == 0;
  check_fits(whole, chunk.shape, "a chunk");
  check_options(*row, {.mask = chunk_options.mask});
  if (options.initial) to_element(*options.initial, chunk.dtype);
  const Dims offset = offset_of(whole, chunk, chunk_options.offset);
  const std::uint32_t mask = axes.mask(whole.size());
  const Dims index_steps = steps_through(whole, row->result == ResultRule::index ? mask : 0);
  const Dims cell_steps = steps_through(whole, ~mask);
  const std::int64_t first_index = dot(offset, index_steps);
  const std::int64_t first_cell = dot(offset, cell_steps);
  checked_sum(first_index, element_count(chunk.shape));

  const Rule arithmetic = rule(chunk.dtype);
  std::optional<ReducedChunk> reduced;
  if (!is_empty) reduced.emplace(arithmetic, chunk, axes, chunk_options);
  if (!dtype) cells.resize(static_cast<std::size_t>(element_count(result_shape(whole, axes))));

  const DefaultFloatMode mode;
  for (std::size_t i = 0; reduced && i < reduced->count(); ++i) {
    Cell cell = reduced->cell(i);
    if (arithmetic.family == Family::arg)
      cell.index = first_index + recount(cell.index, chunk.shape, mask, index_steps);
    const std::int64_t place =
        first_cell + recount(static_cast<std::int64_t>(i), chunk.shape, ~mask, cell_steps);
    arithmetic.merge(cells[static_cast<std::size_t>(place)], cell);
  }
  dtype = chunk.dtype;
  shape = whole;
  placed = placed || chunk_options.offset;
  if (const std::size_t first = first_of(mask, whole.size()); first < whole.size())
    end = std::max(end, offset[first] + chunk.shape[first]);
}

void State::merge(const State& other) {
  const auto differ_in = [](const char* what, const std::string& own, const std::string& theirs) {
    fail(ErrorCode::invalid_argument, "cannot merge accumulators of different {}: {} and {}", what,
         own, theirs);
  };
  const auto named = [](const auto& value) { return std::string(name_of(value)); };
  const auto whole_of = [](const State& state) {
    return state.options.shape ? to_string(*state.options.shape) : "unknown";
  };
  if (row != other.row) differ_in("ops", named(row->op), named(other.row->op));
  if (options.shape != other.options.shape) differ_in("shapes", whole_of(*this), whole_of(other));
  if (dtype && other.dtype && dtype != other.dtype)
    differ_in("dtypes", named(*dtype), named(*other.dtype));
  if (dtype && other.dtype) check_fits(shape, other.shape, "an accumulator of chunks");
  const std::size_t rank = dtype           ? shape.size()
                           : other.dtype   ? other.shape.size()
                           : options.shape ? options.shape->size()
                                           : max_rank;
  if (axes.mask(rank) != other.axes.mask(rank))
    differ_in("axes", describe(axes), describe(other.axes));
  const auto initial_of = [](const State& state) {
    return state.options.initial ? std::visit([](auto value) { return formatted("{}", value); },
                                              *state.options.initial)
                                 : "";
  };
  if (options.dtype != other.options.dtype || options.last != other.options.last ||
      options.correction != other.options.correction || initial_of(*this) != initial_of(other)) {
    fail(ErrorCode::invalid_argument,
         "cannot merge accumulators that differ in dtype, last, initial or correction");
  }
  if (!other.dtype) return;

  const std::uint32_t mask = axes.mask(rank);
  const std::size_t first = first_of(mask, rank);
  const std::int64_t shift = other.placed ? 0 : end;
  const std::int64_t reach = checked_sum(shift, other.end);
  if (options.shape && first < rank && reach > other.shape[first]) {
    fail(ErrorCode::shape_mismatch,
         "together the chunks reach {} along axis {}, which is outside the whole, of shape {}",
         reach, first, to_string(other.shape));
  }
  const Rule arithmetic = rule(*other.dtype);
  const std::int64_t step = arithmetic.family == Family::arg && first < rank
                                ? steps_through(other.shape, mask)[first]
                                : 0;
  checked_sum(0, Int128{reach} * step);
  if (!dtype) {
    cells.resize(other.cells.size());
    dtype = other.dtype;
    shape = other.shape;
  }
  const DefaultFloatMode mode;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    Cell cell = other.cells[i];
    cell.index += shift * step;
    arithmetic.merge(cells[i], cell);
  }
  end = std::max(end, reach);
  placed = placed || other.placed;
}

bool State::write(const MutableView& first, const MutableView* second) const {
  const Rule arithmetic = rule(input_dtype());
  if ((second != nullptr) != (row->form == Form::two_results)) {
    fail(ErrorCode::invalid_argument, "{} has {}", row->name,
         second != nullptr ? "one result" : "two results");
  }
  if (arithmetic.family == Family::arg &&
      std::ranges::any_of(cells, [](const Cell& cell) { return cell.count == 0; })) {
    fail(ErrorCode::empty_reduction, "attempt to get {} of an empty sequence{}", row->name,
         row->form == Form::skips_nan ? " or an All-NaN slice" : "");
  }
  const std::array views = {&first, second};
  const std::array dtypes = {arithmetic.result, second_dtype(*row, arithmetic.result)};
  std::array<Dims, 2> strides;
  for (std::size_t i = 0; i < 2 && views[i] != nullptr; ++i) {
    const MutableView& view = *views[i];
    const Dims expected = result_shape(shape, axes, view.shape.size() == shape.size());
    if (view.dtype != dtypes[i] || view.shape != expected ||
        (view.data == nullptr && !cells.empty())) {
      fail(view.dtype != dtypes[i] ? ErrorCode::unsupported_dtype : ErrorCode::shape_mismatch,
           "the output must have data, of {} {}, but is {} {}", name_of(dtypes[i]),
           to_string(expected), name_of(view.dtype), to_string(view.shape));
    }
    strides[i] = checked_strides(view, "output");
  }

  const DefaultFloatMode mode;
  Cell initial;
  if (options.initial)
    initial = arithmetic.cell_of(
        {load_real(to_element(*options.initial, input_dtype()).data(), input_dtype(), false)}, 1);
  bool starved = false;
  for (std::size_t place = 0; place < cells.size(); ++place) {
    Cell cell = cells[place];
    arithmetic.merge(cell, initial);
    const Rule::Results results = arithmetic.finish(cell);
    starved = starved || results.starved;
    for (std::size_t i = 0; i < 2 && views[i] != nullptr; ++i) {
      const MutableView& view = *views[i];
      store_real(results.values[i], view.dtype, view.byte_swapped,
                 static_cast<std::byte*>(view.data) +
                     recount(static_cast<std::int64_t>(place), view.shape, ~0U, strides[i]));
    }
  }
  return !starved;
}

}  // namespace tenfold::stream
