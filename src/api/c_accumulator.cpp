#include "api/c_arguments.hpp"
#include "core/series.hpp"

using namespace tenfold;
using namespace tenfold::c;

struct tenfold_accumulator {
  Accumulator state;
  /// The chunks' dtype, if it was given at creation.
  std::optional<DType> declared = {};

  void check_dtype(DType given) const {
    if (declared && given != *declared) {
      fail(ErrorCode::invalid_argument, "the accumulator is for chunks of {}, not {}",
           name_of(*declared), name_of(given));
    }
  }
};

namespace {

Options options_for_chunks(const tenfold_options* pointer, DType input, HostExecutor& executor) {
  Options options = to_options(pointer, input, executor);
  if (has_domain(options))
    fail(ErrorCode::invalid_argument, "an accumulator reduces whole axes, and takes no domain");
  if (options.mean || options.marks_missing || options.ticks != Ticks::none)
    fail(ErrorCode::invalid_argument, "an accumulator takes no mean, marks_missing or ticks");
  return options;
}

}  // namespace

tenfold_status tenfold_accumulator_create(tenfold_op op, const tenfold_view* whole,
                                          const int64_t* axes, int32_t axis_count,
                                          tenfold_dtype result, const tenfold_options* options,
                                          tenfold_accumulator** accumulator) {
  return guarded([&] {
    required(accumulator, "accumulator") = nullptr;
    const tenfold_view& described = sized(whole, "whole");
    const auto input = static_cast<DType>(described.dtype);
    HostExecutor executor;
    const Options given = options_for_chunks(options, input, executor);
    if (given.mask || given.weight)
      fail(ErrorCode::invalid_argument, "a mask or a weight belongs to each chunk");
    AccumulatorOptions settings = {.last = given.last,
                                   .initial = given.initial,
                                   .correction = given.correction,
                                   .wrap = given.wrap,
                                   .unbiased = given.unbiased,
                                   .pearson = given.pearson,
                                   .edges = given.edges,
                                   .bins = given.bins};
    if (described.shape != nullptr)
      settings.shape = to_dims(described.shape, described.rank, "shape");
    // The usual dtype of these depends on a second operand or on weights, which have yet to come.
    const OpRow& row = row_of(static_cast<Op>(op));
    if (static_cast<DType>(result) != result_dtype(row.op, input) || operands_of(row) == 2 ||
        has_bins(row))
      settings.dtype = static_cast<DType>(result);
    *accumulator =
        new tenfold_accumulator{{static_cast<Op>(op), to_axes(axes, axis_count), settings}, input};
  });
}

tenfold_status tenfold_accumulator_update(tenfold_accumulator* accumulator,
                                          const tenfold_view* chunk, const int64_t* offset,
                                          const tenfold_options* options) {
  return tenfold_accumulator_update_two(accumulator, chunk, nullptr, offset, options);
}

tenfold_status tenfold_accumulator_update_two(tenfold_accumulator* accumulator,
                                              const tenfold_view* chunk, const tenfold_view* second,
                                              const int64_t* offset,
                                              const tenfold_options* options) {
  return guarded([&] {
    const View view = to_view<const void*>(chunk, "chunk");
    HostExecutor executor;
    const Options given = options_for_chunks(options, view.dtype, executor);
    ChunkOptions settings = {.mask = given.mask,
                             .executor = given.executor,
                             .other = optional_view(second, "second"),
                             .weight = given.weight};
    if (offset != nullptr) settings.offset = std::span(offset, view.shape.size());
    required(accumulator, "accumulator").check_dtype(view.dtype);
    accumulator->state.update(view, settings);
  });
}

tenfold_status tenfold_accumulator_merge(tenfold_accumulator* accumulator,
                                         const tenfold_accumulator* other) {
  return guarded([&] {
    tenfold_accumulator& own = required(accumulator, "accumulator");
    if (const std::optional<DType> theirs = required(other, "other").declared)
      own.check_dtype(*theirs);
    own.state.merge(other->state);
  });
}

tenfold_status tenfold_accumulator_result_shape(const tenfold_accumulator* accumulator,
                                                int32_t keepdims, int64_t* shape, int32_t* rank) {
  return guarded([&] {
    write_dims(required(accumulator, "accumulator").state.result_shape(keepdims != 0), shape, rank);
  });
}

tenfold_status tenfold_accumulator_result_dtype(const tenfold_accumulator* accumulator,
                                                tenfold_dtype* result) {
  return guarded([&] {
    required(result, "result") =
        static_cast<tenfold_dtype>(required(accumulator, "accumulator").state.result_dtype());
  });
}

tenfold_status tenfold_accumulator_result(const tenfold_accumulator* accumulator,
                                          const tenfold_view* first, const tenfold_view* second,
                                          int32_t* complete) {
  return guarded([&] {
    const Accumulator& state = required(accumulator, "accumulator").state;
    const MutableView output = to_view<void*>(first, "first");
    const bool enough = second == nullptr ? state.result(output)
                                          : state.result(output, to_view<void*>(second, "second"));
    if (complete != nullptr) *complete = enough ? 1 : 0;
  });
}

tenfold_status tenfold_accumulator_to_bytes(const tenfold_accumulator* accumulator, void* bytes,
                                            size_t capacity, size_t* size) {
  return guarded([&] {
    const std::string stored = required(accumulator, "accumulator").state.to_bytes();
    required(size, "size") = stored.size();
    if (stored.size() <= capacity)
      stored.copy(&required(static_cast<char*>(bytes), "bytes"), capacity);
  });
}

tenfold_status tenfold_accumulator_from_bytes(const void* bytes, size_t size,
                                              tenfold_accumulator** accumulator) {
  return guarded([&] {
    required(accumulator, "accumulator") = nullptr;
    *accumulator = new tenfold_accumulator{
        Accumulator::from_bytes({&required(static_cast<const char*>(bytes), "bytes"), size})};
  });
}

void tenfold_accumulator_destroy(tenfold_accumulator* accumulator) { delete accumulator; }
