#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenfold/axes.hpp"
#include "tenfold/export.h"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// New members of these two are added at the end, so set them by name.
struct AccumulatorOptions {
  /// The whole array's. Without it, chunks stack along the first reduced axis.
  std::optional<Dims> shape = {};
  /// The result's type, if not the usual one.
  std::optional<DType> dtype = {};
  bool last = false;
  std::optional<Scalar> initial = {};
  double correction = 0;
  /// As in `Options`.
  bool wrap = false;
  bool unbiased = false;
  bool pearson = false;
  std::vector<Scalar> edges = {};
  std::int64_t bins = 0;
};

struct ChunkOptions {
  /// The chunk's place in the whole: one index for each axis, or one for the first reduced axis.
  /// Without it, the chunk is appended along that axis.
  std::optional<Dims> offset = {};
  std::optional<View> mask = {};
  /// Null for `default_executor()`.
  Executor* executor = nullptr;
  /// The second operand, which for a weighted mean is the weights. It broadcasts to the chunk.
  std::optional<View> other = {};
  /// As in `Options`. Either every chunk has one, or none does.
  std::optional<View> weight = {};
};

/// Reduces an array that comes in chunks, with the bounds that hold for the whole. It takes every
/// op but the order statistics and the normalisations. A call that throws changes nothing. One
/// thread may use it at a time.
class TENFOLD_API Accumulator {
 public:
  Accumulator(Op op, const Axes& axes, const AccumulatorOptions& options = {});
  Accumulator(const Accumulator& other);
  Accumulator& operator=(const Accumulator& other);
  /// One that was moved from may only be assigned to or destroyed.
  Accumulator(Accumulator&& other) noexcept;
  Accumulator& operator=(Accumulator&& other) noexcept;
  ~Accumulator();

  void update(const View& chunk, const ChunkOptions& options = {});
  /// Takes in another's chunks: at their offsets if they had any, and otherwise after this one's.
  void merge(const Accumulator& other);

  [[nodiscard]] Op op() const;
  [[nodiscard]] const Axes& axes() const;
  [[nodiscard]] const AccumulatorOptions& options() const;
  /// The memory that it holds.
  [[nodiscard]] std::size_t state_bytes() const;
  /// Whether some running value of floats is infinite, as after an infinite element. An infinite
  /// result without one has overflowed.
  [[nodiscard]] bool holds_infinity() const;
  /// These and `result` throw until there has been a chunk, which may be empty.
  [[nodiscard]] Dims result_shape(bool keepdims = false) const;
  /// Of the first result, if there are two.
  [[nodiscard]] DType result_dtype() const;

  /// The result of the chunks so far. The second form is for ops with two results, and for a
  /// weighted mean with the sum of its weights. Each returns false if some output had too few
  /// elements for a mean, a variance or an extreme.
  bool result(const MutableView& output) const;
  bool result(const MutableView& first, const MutableView& second) const;

  /// Bytes that every later release reads, on any machine.
  [[nodiscard]] std::string to_bytes() const;
  static Accumulator from_bytes(std::string_view bytes);

 private:
  struct State;
  explicit Accumulator(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace tenfold
