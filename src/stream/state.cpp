#include "stream/state.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include "core/bins.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/interrupt.hpp"
#include "cpu/domains/exact_sums.hpp"
#include "cpu/domains/series_program.hpp"
#include "cpu/instruction_sets.hpp"
#include "cpu/threads/scratch.hpp"
#include "plan/slabs.hpp"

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

/// A chunk is *shallow* if it has at most this many bytes for each set, so that states for all its
/// sets would take about as much memory as it does; and if it is not worth sharing among threads.
constexpr std::int64_t kShallowSetBytes = 256;
constexpr std::int64_t kMaxShallowElements = std::int64_t{1} << 25U;
/// A shallow chunk is taken in slabs of this many sets, whose states stay in the cache.
constexpr std::int64_t kSetsInASlab = 4096;
/// No reduction needs more on one thread.
constexpr std::size_t kMaxScratchBytes = std::size_t{1} << 20U;

/// Calls `change(states)`, which must throw only for an interrupt, and which changes `sets` of
/// them. An interrupt must leave them as they were. So a short change is not interrupted, and a
/// long one is made to a copy if it could be.
template <class Change>
void change_wholly(SetStates& states, std::size_t sets, const Change& change) {
  constexpr std::size_t kLongChangeBytes = std::size_t{1} << 27U;
  if (Watch::current().scope != nullptr &&
      sets * states.planes() * SetStates::kLaneBytes > kLongChangeBytes) {
    SetStates copy(states);
    change(copy);
    states = std::move(copy);
    return;
  }
  const InterruptScope uninterrupted([](void* /*context*/) { return false; }, nullptr);
  change(states);
}

/// Replaces the place that each of the first `count` states holds by `change(place)`, which is
/// given only those from 0 to under `end`. A state with any other is empty, and a reader's then
/// gets `none`.
template <class Change>
void change_places(const SetStates& states, std::size_t count, std::int64_t end,
                   std::optional<std::int64_t> none, const Change& change) {
  // A fold may hold a place with its bits inverted, and has a mark of its own for none.
  const bool is_fold = states.kind().fold.has_value();
  for (std::size_t set = 0; set < count; ++set) {
    if (set % 65536 == 65535) check_interrupt();
    std::byte* at = states.address(0, set);
    const auto held = read_element<std::int64_t>(at);
    const std::int64_t flip = is_fold && held < 0 ? -1 : 0;
    const std::int64_t place = held ^ flip;
    const bool is_empty = place < 0 || place >= end;
    write_element<std::int64_t>(!is_empty ? change(place) ^ flip
                                : is_fold ? held
                                          : none.value_or(held),
                                at);
  }
}

std::string describe(const Axes& axes) {
  return axes.is_all() ? "all axes" : "axes " + to_string(axes.list());
}

std::string describe_weights(std::optional<DType> dtype) {
  return dtype ? formatted("weights of {}", name_of(*dtype)) : "no weights";
}

}  // namespace

void reduce_into(SetStates& states, Op op, List<View> operands, const Axes& axes,
                 const Options& options) {
  const cpu::StreamKernels& kernels = states.kernels();
  std::array<MutableView, cpu::kMaxPlanes> views;
  PerAxis<void*> planes;
  for (std::size_t plane = 0; plane < kernels.chunk_planes; ++plane) {
    views[plane] = {nullptr, kernels.chunk_dtypes[plane == 0 ? 0 : 1],
                    result_shape(operands[0].shape, axes)};
    planes.push_back(states.address(plane));
  }
  const Call call(op, operands, axes, std::span(views).first(planes.size()), options, Yield::state);
  Addresses addresses = {inputs_of(operands, options), planes};
  call.arrange(addresses.inputs);
  call.check(addresses);
  if (states.kind().fold) {
    cpu::SeriesProgram(call, cpu::active_table()).execute(addresses, options.executor);
    return;
  }
  states.spills() = {};
  std::mutex turns;
  cpu::execute_and_settle(cpu::Program(call, cpu::active_table()), addresses, options.executor,
                          [&](std::int64_t offset, cpu::ExactSum& sum) {
                            const auto set =
                                static_cast<std::size_t>(offset) / SetStates::kLaneBytes;
                            // The first reading may have stopped early, and so have counted too
                            // few.
                            if (states.planes() > 2)
                              write_element(static_cast<double>(sum.count), states.address(2, set));
                            const std::scoped_lock turn(turns);
                            states.hold(set, sum.total);
                          });
}

State::State(Op op, const Axes& axes, const AccumulatorOptions& options)
    : row(&row_of(op)), axes(axes), options(options) {
  if (selects(*row)) refuse_to_fold(*row);
  if (!has_fold(*row))
    fail(ErrorCode::invalid_argument, "an accumulator takes reductions, which {} is not",
         row->name);
  check_options(op, {.last = options.last,
                     .initial = options.initial,
                     .correction = options.correction,
                     .unbiased = options.unbiased,
                     .pearson = options.pearson,
                     .edges = options.edges,
                     .bins = options.bins});
  if (has_bins(*row)) states_per_set = count_bins(*row, options.edges, options.bins);
  if (options.dtype && !is_float(*options.dtype) && row->result == ResultRule::real) {
    fail(ErrorCode::unsupported_dtype, "an accumulated {} cannot give {}; ask for a float type",
         row->name, name_of(*options.dtype));
  }
  if (!options.shape) return;
  element_count(*options.shape);
  static_cast<void>(axes.mask(options.shape->size()));
}

const SetStates& State::started_states() const {
  if (!states)
    fail(ErrorCode::empty_reduction,
         "the accumulator has had no chunk, so its result has no type or shape");
  return *states;
}

DType State::input_dtype() const {
  static_cast<void>(started_states());
  return dtype.value_or(DType());
}

SetStates State::make_states(const ChunkDTypes& chunks, const Dims& whole) const {
  const DType result = result_dtype(chunks);
  const auto count = static_cast<std::size_t>(element_count(result_shape(whole)));
  if (has_bins(*row))
    return {StateKind(row_of(Op::sum), widest_like(result), result, options), count};
  const DType element = row->second == SecondOperand::partner
                            ? common_dtype(chunks.input, chunks.other.value_or(chunks.input))
                            : chunks.input;
  return {StateKind(chunks.weight ? with_weights(*row) : *row, element, result, options), count};
}

Dims State::result_shape(const Dims& whole, bool keepdims) const {
  Dims found = tenfold::result_shape(whole, axes, keepdims);
  if (has_bins(*row)) found.push_back(states_per_set);
  return found;
}

DType State::result_dtype(const ChunkDTypes& chunks) const {
  const auto& [input, other, weight] = chunks;
  if (other.has_value() != (operands_of(*row) == 2))
    fail(ErrorCode::invalid_argument, "{} {} second operand", row->name,
         other ? "has no" : "needs a");
  if (weight && !row->options.has(Option::weight))
    fail(ErrorCode::invalid_argument, "{} takes no weight", row->name);
  const std::array operands = {View{nullptr, input}, View{nullptr, other.value_or(input)}};
  Options given = {.wrap = options.wrap};
  if (weight) given.weight = View{nullptr, *weight};
  // The dtype does not depend on the bins.
  if (row->options.has(Option::edges)) given.edges = {0.0};
  return describe_results(row->op, std::span(operands).first(operands_of(*row)), Axes::all(), given,
                          {.dtype = options.dtype})
      .dtypes[0];
}

/// Without the whole's shape, only the reduced axes may vary; and if order matters, only the first.
void State::check_fits(const Dims& whole, const Dims& part, const char* what) const {
  bool fits = part.size() == whole.size();
  const std::uint32_t mask = axes.mask(whole.size());
  for (std::size_t axis = 0; fits && !options.shape && axis < whole.size(); ++axis) {
    const bool open =
        has(mask, axis) && (!row->order_matters || axis == first_of(mask, whole.size()));
    fits = open || part[axis] == whole[axis];
  }
  if (!fits) {
    fail(ErrorCode::shape_mismatch, "{} of shape {} does not fit {} of shape {}, reduced over {}",
         what, to_string(part), options.shape ? "the whole" : "earlier chunks", to_string(whole),
         describe(axes));
  }
}

void State::check_is_new(const Region::Box& box) const {
  if (!covered.meets(box)) return;
  fail(ErrorCode::invalid_argument,
       "the elements from {} to just before {} overlap earlier chunks, and would count twice",
       to_string(box.first), to_string(box.end));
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
        options.shape || (axis != first && (!has(mask, axis) || row->order_matters));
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

/// Only an interrupt may throw once `into` has begun to change, short of a heap so full that it
/// lacks the few bytes of a spill. So a chunk is either reduced whole before it is merged or, if
/// shallow, slab by slab on this thread, with its memory at hand.
void State::absorb(SetStates& into, const Dims& whole, const View& chunk, const Dims& offset,
                   const ChunkOptions& chunk_options, DType result) const {
  const std::uint32_t reduced = axes.mask(whole.size());
  const bool has_indices = row->order_matters;
  const Dims index_steps = steps_through(whole, has_indices ? reduced : 0);
  const Dims set_steps = steps_through(whole, ~reduced);
  const std::int64_t first_index = dot(offset, index_steps);
  const Space space(chunk.shape, axes);
  const std::int64_t elements = space.set_count * space.set_size;
  checked_sum(first_index, elements);

  const bool is_shallow =
      !has_bins(*row) && !chunk_options.weight && space.set_count > kSetsInASlab &&
      elements <= kMaxShallowElements &&
      space.set_size * static_cast<std::int64_t>(size_of(chunk.dtype)) <= kShallowSetBytes;
  const std::int64_t most_sets = is_shallow ? kSetsInASlab : space.set_count;
  SetStates part(into.kind(), static_cast<std::size_t>(most_sets * states_per_set));
  if (is_shallow) const cpu::Scratch kept_by_the_thread(kMaxScratchBytes);
  Options call_options = {.last = options.last,
                          .executor = is_shallow ? &serial_executor() : chunk_options.executor,
                          .weight = chunk_options.weight,
                          .wrap = has_bins(*row) && options.wrap,
                          .edges = options.edges,
                          .bins = options.bins};
  const auto reduce_slab = [&](const plan::Slab& slab) {
    if (chunk_options.mask) call_options.mask = slab.of(*chunk_options.mask, chunk.shape);
    const std::array operands = {slab.of(chunk, chunk.shape),
                                 slab.of(chunk_options.other.value_or(chunk), chunk.shape)};
    if (has_bins(*row)) return count_into(part, *row, chunk, axes, call_options, result);
    reduce_into(part, row->op, std::span(operands).first(operands_of(*row)), axes, call_options);
  };
  const auto merge_slab = [&](SetStates& target, const plan::Slab& slab) {
    // From the slab's sets, which are dense, to their places in the whole.
    plan::Nest<2> loops;
    std::int64_t sets = states_per_set;
    loops.append(states_per_set, {1, 1});
    for (std::size_t axis = whole.size(); axis-- > 0;) {
      if (has(reduced, axis)) continue;
      loops.append(slab.shape[axis], {sets, set_steps[axis] * states_per_set});
      sets *= slab.shape[axis];
    }
    loops.merge();
    if (has_indices) {
      change_places(part, static_cast<std::size_t>(sets), space.set_size, -1,
                    [&](std::int64_t place) {
                      return first_index + recount(place, chunk.shape, reduced, index_steps);
                    });
    }
    if (!has_bins(*row)) part.lift(static_cast<std::size_t>(sets));
    const bool is_adjacent = loops[0].strides[1] == 1;
    const std::int64_t first_set =
        (dot(offset, set_steps) + dot(slab.first, set_steps)) * states_per_set;
    plan::for_each_index(loops, is_adjacent ? 1 : 0, {0, first_set}, [&](const auto& at) {
      if (at[0] % 1024 == 0) check_interrupt();
      target.merge(static_cast<std::size_t>(at[1]), part, static_cast<std::size_t>(at[0]),
                   static_cast<std::size_t>(is_adjacent ? loops[0].extent : 1));
    });
  };
  if (!is_shallow) plan::for_each_slab(chunk.shape, reduced, most_sets, reduce_slab);
  if (states_per_set == 0) return;
  change_wholly(into, static_cast<std::size_t>(space.set_count * states_per_set),
                [&](SetStates& target) {
                  plan::for_each_slab(chunk.shape, reduced, most_sets, [&](const plan::Slab& slab) {
                    if (is_shallow) reduce_slab(slab);
                    merge_slab(target, slab);
                  });
                });
}

void State::update(const View& chunk, const ChunkOptions& chunk_options) {
  if (dtype && chunk.dtype != *dtype) {
    fail(ErrorCode::unsupported_dtype, "a chunk of {} cannot follow chunks of {}",
         name_of(chunk.dtype), name_of(*dtype));
  }
  const Dims whole = dtype ? shape : options.shape.value_or(chunk.shape);
  const bool is_empty = element_count(chunk.shape) == 0;
  check_fits(whole, chunk.shape, "a chunk");
  const auto& second = chunk_options.other;
  const auto dtype_of = [](const std::optional<View>& view) {
    return view ? std::optional(view->dtype) : std::nullopt;
  };
  const ChunkDTypes dtypes = {chunk.dtype, dtype_of(second), dtype_of(chunk_options.weight)};
  const std::optional<DType> other = dtypes.other;
  const DType result = result_dtype(dtypes);
  if (chunk_options.weight) broadcast_strides(*chunk_options.weight, chunk.shape, "weights");
  if (dtype && dtypes.weight != weight_dtype) {
    fail(ErrorCode::unsupported_dtype, "a chunk with {} cannot follow chunks with {}",
         describe_weights(dtypes.weight), describe_weights(weight_dtype));
  }
  if (second) broadcast_strides(*second, chunk.shape, "second operand");
  if (other && other_dtype && other != other_dtype) {
    fail(ErrorCode::unsupported_dtype, "a second operand of {} cannot follow those of {}",
         name_of(*other), name_of(*other_dtype));
  }
  check_options(row->op, {.mask = chunk_options.mask});
  if (options.initial)
    to_element(*options.initial, row->is_extreme ? read_as(chunk.dtype) : result);
  const Dims offset = offset_of(whole, chunk, chunk_options.offset);
  const std::uint32_t mask = axes.mask(whole.size());
  Region::Box box = {offset, offset};
  for (std::size_t axis = 0; axis < whole.size(); ++axis) box.end[axis] += chunk.shape[axis];
  if (!is_empty) check_is_new(box);

  const DefaultFloatMode mode;
  std::optional<SetStates> first_states;
  if (!states) first_states.emplace(make_states(dtypes, whole)).clear();
  if (!is_empty)
    absorb(states ? *states : *first_states, whole, chunk, offset, chunk_options, result);
  if (!is_empty) covered.add(box);
  if (!states) states = std::move(first_states);
  dtype = chunk.dtype;
  other_dtype = other;
  weight_dtype = dtypes.weight;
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
  if (other_dtype && other.other_dtype && other_dtype != other.other_dtype)
    differ_in("dtypes", named(*other_dtype), named(*other.other_dtype));
  if (dtype && other.dtype && weight_dtype != other.weight_dtype)
    differ_in("weights", describe_weights(weight_dtype), describe_weights(other.weight_dtype));
  if (states_per_set != other.states_per_set ||
      !std::ranges::equal(options.edges, other.options.edges, {}, as_real, as_real))
    fail(ErrorCode::invalid_argument, "cannot merge accumulators of different bins");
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
      options.correction != other.options.correction || options.wrap != other.options.wrap ||
      options.unbiased != other.options.unbiased || options.pearson != other.options.pearson ||
      initial_of(*this) != initial_of(other)) {
    fail(ErrorCode::invalid_argument,
         "cannot merge accumulators that differ in dtype, last, initial, correction, wrap, bias "
         "or fisher");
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
  const std::int64_t step =
      row->order_matters && first < rank ? steps_through(other.shape, mask)[first] : 0;
  checked_sum(0, Int128{reach} * step);
  // They are copied first, since the other may be this one.
  std::vector<Region::Box> boxes;
  other.covered.for_each_box([&](Region::Box box) {
    if (first < rank) {
      box.first[first] = checked_sum(shift, box.first[first]);
      box.end[first] = checked_sum(shift, box.end[first]);
    }
    check_is_new(box);
    boxes.push_back(box);
  });
  const SetStates& theirs = other.started_states();
  std::optional<SetStates> copy;
  if (!states || shift * step != 0) copy.emplace(theirs);
  if (copy && shift * step != 0) {
    const std::int64_t distance = shift * step;
    change_places(*copy, copy->count(), std::numeric_limits<std::int64_t>::max() - distance, {},
                  [distance](std::int64_t place) { return place + distance; });
  }
  if (states) {
    const DefaultFloatMode mode;
    change_wholly(*states, states->count(), [&](SetStates& target) {
      target.merge(0, copy ? *copy : theirs, 0, target.count());
    });
  } else {
    states = std::move(copy);
    dtype = other.dtype;
    other_dtype = other.other_dtype;
    weight_dtype = other.weight_dtype;
    shape = other.shape;
  }
  for (const Region::Box& box : boxes) covered.add(box);
  end = std::max(end, reach);
  placed = placed || other.placed;
}

}  // namespace tenfold::stream
