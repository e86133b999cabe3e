#include "tenfold/accumulator.hpp"

#include <new>
#include <stdexcept>

#include "core/fail.hpp"
#include "stream/state.hpp"

namespace tenfold {
namespace {

template <class Work>
decltype(auto) reporting_memory(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {     // NOLINT(bugprone-empty-catch): both fail below.
  } catch (const std::length_error&) {  // NOLINT(bugprone-empty-catch)
  }
  fail(ErrorCode::out_of_memory, "out of memory for the accumulator's state");
}

}  // namespace

struct Accumulator::State : stream::State {
  explicit State(stream::State state) : stream::State(std::move(state)) {}
};

Accumulator::Accumulator(std::unique_ptr<State> state) : state_(std::move(state)) {}

Accumulator::Accumulator(Op op, const Axes& axes, const AccumulatorOptions& options)
    : state_(std::make_unique<State>(stream::State(op, axes, options))) {}

Accumulator::Accumulator(const Accumulator& other)
    : state_(reporting_memory([&] { return std::make_unique<State>(*other.state_); })) {}

Accumulator& Accumulator::operator=(const Accumulator& other) {
  if (this != &other) state_ = std::move(Accumulator(other).state_);
  return *this;
}

Accumulator::Accumulator(Accumulator&& other) noexcept = default;
Accumulator& Accumulator::operator=(Accumulator&& other) noexcept = default;
Accumulator::~Accumulator() = default;

void Accumulator::update(const View& chunk, const ChunkOptions& options) {
  reporting_memory([&] { state_->update(chunk, options); });
}

void Accumulator::merge(const Accumulator& other) {
  reporting_memory([&] { state_->merge(*other.state_); });
}

Op Accumulator::op() const { return state_->row->op; }

const Axes& Accumulator::axes() const { return state_->axes; }

const AccumulatorOptions& Accumulator::options() const { return state_->options; }

bool Accumulator::holds_infinity() const {
  return state_->states && state_->states->has_infinity();
}

std::size_t Accumulator::state_bytes() const {
  const auto& states = state_->states;
  return sizeof(State) + state_->covered.bytes() +
         (states
              ? states->count() * states->planes() * states->kLaneBytes + states->spills().bytes()
              : 0);
}

Dims Accumulator::result_shape(bool keepdims) const {
  static_cast<void>(state_->input_dtype());
  return state_->result_shape(state_->shape, keepdims);
}

DType Accumulator::result_dtype() const { return state_->result_dtype(); }

bool Accumulator::result(const MutableView& output) const {
  return reporting_memory([&] { return state_->write(output); });
}

bool Accumulator::result(const MutableView& first, const MutableView& second) const {
  return reporting_memory([&] { return state_->write({first, second}); });
}

std::string Accumulator::to_bytes() const {
  return reporting_memory([&] { return stream::encode(*state_); });
}

Accumulator Accumulator::from_bytes(std::string_view bytes) {
  return Accumulator(
      reporting_memory([&] { return std::make_unique<State>(stream::decode(bytes)); }));
}

}  // namespace tenfold
