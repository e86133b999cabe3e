#include "api/c_arguments.hpp"

using namespace tenfold;
using namespace tenfold::c;

struct tenfold_accumulator {
  Accumulator state;
};

tenfold_status tenfold_accumulator_create(tenfold_op op, const tenfold_view* whole,
                                          const int64_t* axes, int32_t axis_count,
                                          tenfold_dtype result, const tenfold_options* options,
                                          tenfold_accumulator** accumulator) {
  return guarded([&] {
    required(accumulator, "accumulator") = nullptr;
    const tenfold_view described = sized(whole, "whole");
    const auto input = static_cast<DType>(described.dtype);
    HostExecutor executor;
    const Options given = to_options(options, input, executor);
    if (given.mask) fail(ErrorCode::invalid_argument, "a mask belongs to each chunk");
    AccumulatorOptions settings = {
        .last = given.last, .initial = given.initial, .correction = given.correction};
    if (described.shape != nullptr)
      settings.shape = to_dims(described.shape, described.rank, "shape");
    if (static_cast<DType>(result) != result_dtype(static_cast<Op>(op), input))
      settings.dtype = static_cast<DType>(result);
    *accumulator =
        new tenfold_accumulator{{static_cast<Op>(op), to_axes(axes, axis_count), settings}};
  });
}

tenfold_status tenfold_accumulator_update(tenfold_accumulator* accumulator,
                                          const tenfold_view* chunk, const int64_t* offset,
                                          const tenfold_options* options) {
  return guarded([&] {
    const View view = to_view<const void*>(chunk, "chunk");
    HostExecutor executor;
    const Options given = to_options(options, view.dtype, executor);
    ChunkOptions settings = {.mask = given.mask, .executor = given.executor};
    if (offset != nullptr) settings.offset = std::span(offset, view.shape.size());
    required(accumulator, "accumulator").state.update(view, settings);
  });
}

tenfold_status tenfold_accumulator_merge(tenfold_accumulator* accumulator,
                                         const tenfold_accumulator* other) {
  return guarded(
      [&] { required(accumulator, "accumulator").state.merge(required(other, "other").state); });
}

tenfold_status tenfold_accumulator_result(const tenfold_accumulator* accumulator,
                                          const tenfold_view* first, const tenfold_view* second) {
  return guarded([&] {
    const Accumulator& state = required(accumulator, "accumulator").state;
    const MutableView output = to_view<void*>(first, "first");
    second == nullptr ? state.result(output)
                      : state.result(output, to_view<void*>(second, "second"));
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
