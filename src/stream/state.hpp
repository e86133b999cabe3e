#pragma once

#include <string>
#include <vector>

#include "stream/region.hpp"
#include "stream/set_states.hpp"
#include "tenfold/accumulator.hpp"

namespace tenfold::stream {

/// The dtypes of a chunk's arrays, which all the chunks share.
struct ChunkDTypes {
  DType input;
  std::optional<DType> other;
  std::optional<DType> weight;
};

/// All that an `Accumulator` holds.
struct State {
  /// Throws for options that the op does not take.
  State(Op op, const Axes& axes, const AccumulatorOptions& options);

  void update(const View& chunk, const ChunkOptions& chunk_options);
  void merge(const State& other);
  /// As `Accumulator::result`.
  bool write(List<MutableView> outputs) const;

  /// These throw unless there has been a chunk.
  [[nodiscard]] const SetStates& started_states() const;
  [[nodiscard]] DType input_dtype() const;
  [[nodiscard]] DType result_dtype() const {
    return result_dtype({input_dtype(), other_dtype, weight_dtype});
  }
  /// Throws if the op cannot give the dtype that was asked for.
  [[nodiscard]] DType result_dtype(const ChunkDTypes& chunks) const;
  /// That of the results for a whole of this shape.
  [[nodiscard]] Dims result_shape(const Dims& whole, bool keepdims = false) const;

  const OpRow* row;
  Axes axes;
  AccumulatorOptions options;
  /// A set has one state, or one for each bin.
  std::int64_t states_per_set = 1;

  /// Of the chunks; nothing before the first.
  std::optional<DType> dtype;
  std::optional<DType> other_dtype;
  std::optional<DType> weight_dtype;
  /// The whole array's shape if it is known, and otherwise the first chunk's.
  Dims shape;
  /// How far the chunks reach along the first reduced axis.
  std::int64_t end = 0;
  /// Some chunk had an offset, so all have their places in the whole.
  bool placed = false;
  /// The places that the chunks have, which no further one may have too.
  Region covered;
  /// Nothing before the first chunk.
  std::optional<SetStates> states;

  /// Uninitialised states for every set of the `whole`.
  [[nodiscard]] SetStates make_states(const ChunkDTypes& chunks, const Dims& whole) const;

 private:
  void absorb(SetStates& into, const Dims& whole, const View& chunk, const Dims& offset,
              const ChunkOptions& chunk_options, DType result) const;
  void check_is_new(const Region::Box& box) const;
  void check_fits(const Dims& whole, const Dims& part, const char* what) const;
  [[nodiscard]] Dims offset_of(const Dims& whole, const View& chunk,
                               const std::optional<Dims>& given) const;
};

/// Fills the planes that a chunk gives, for each of its sets.
void reduce_into(SetStates& states, Op op, List<View> operands, const Axes& axes,
                 const Options& options);

/// Fills the states of all the bins of a chunk's sets. Their results are to have this dtype.
void count_into(SetStates& states, const OpRow& row, const View& chunk, const Axes& axes,
                Options options, DType result);

/// The stored form, which begins with its version.
std::string encode(const State& state);
State decode(std::string_view bytes);

}  // namespace tenfold::stream
