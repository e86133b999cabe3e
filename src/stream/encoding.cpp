// The stored form of an accumulator. docs/scaling-out.md lays it out; a change to it needs a new
// version, and a reader for each earlier one.

#include <bit>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/interrupt.hpp"
#include "stream/state.hpp"
#include "stream/version1.hpp"

namespace tenfold::stream {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "TENFOLDA";
constexpr std::int64_t kVersion = 2;

class Writer {
 public:
  void integer(std::int64_t value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void real(double value) { integer(std::bit_cast<std::int64_t>(value)); }
  void text(std::string_view value) {
    integer(std::ssize(value));
    bytes += value;
  }
  /// A length of -1 stands for none.
  void list(const Dims* dims) {
    integer(dims != nullptr ? std::ssize(*dims) : -1);
    for (const std::int64_t entry : dims != nullptr ? *dims : Dims()) integer(entry);
  }

  std::string bytes = std::string(kMagic);
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[noreturn]] static void refuse() {
    fail(ErrorCode::bad_file, "the stored accumulator is truncated or damaged");
  }

  std::string_view take(std::int64_t count) {
    if (count < 0 || count > std::ssize(rest_)) refuse();
    const std::string_view taken = rest_.substr(0, static_cast<std::size_t>(count));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::int64_t integer() {
    return read_element<std::int64_t>(
        reinterpret_cast<const std::byte*>(take(sizeof(std::int64_t)).data()));
  }
  double real() { return std::bit_cast<double>(integer()); }
  std::string_view text() { return take(integer()); }
  std::optional<DType> dtype() {
    const std::string_view name = text();
    return name.empty() ? std::nullopt : std::optional(parse_dtype(name));
  }
  std::optional<Dims> list() {
    const std::int64_t count = integer();
    if (count < 0) return std::nullopt;
    Dims dims;
    for (std::int64_t i = 0; i < count; ++i) dims.push_back(integer());
    return dims;
  }
  [[nodiscard]] std::size_t left() const { return rest_.size(); }

 private:
  std::string_view rest_;
};

}  // namespace

std::string encode(const State& state) {
  const DefaultFloatMode mode;
  const AccumulatorOptions& options = state.options;
  Writer out;
  out.integer(kVersion);
  out.text(state.row->name);
  out.list(state.axes.is_all() ? nullptr : &state.axes.list());
  out.list(options.shape ? &*options.shape : nullptr);
  out.text(options.dtype ? name_of(*options.dtype) : "");
  out.integer(options.last ? 1 : 0);
  out.integer(options.initial ? static_cast<std::int64_t>(options.initial->index()) : -1);
  out.integer(std::visit([](auto value) { return std::bit_cast<std::int64_t>(value); },
                         options.initial.value_or(Scalar())));
  out.real(options.correction);
  out.text(state.dtype ? name_of(*state.dtype) : "");
  out.list(&state.shape);
  out.integer(state.end);
  out.integer(state.placed ? 1 : 0);
  if (const auto& states = state.states) {
    const std::size_t plane_bytes = states->count() * SetStates::kLaneBytes;
    out.bytes.reserve(out.bytes.size() + states->planes() * plane_bytes);
    for (std::size_t plane = 0; plane < states->planes(); ++plane)
      append_in_steps(out.bytes,
                      {reinterpret_cast<const char*>(states->address(plane)), plane_bytes});
  }
  return std::move(out.bytes);
}

State decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic))
    fail(ErrorCode::bad_file, "these bytes are not a stored accumulator");
  const DefaultFloatMode mode;
  Reader in(bytes.substr(kMagic.size()));
  const std::int64_t version = in.integer();
  if (version < 1 || version > kVersion) {
    fail(
        ErrorCode::bad_file,
        "the stored accumulator has format version {}, and this Tenfold reads up to {}; upgrade it",
        version, kVersion);
  }
  const Op op = parse_op(in.text());
  const std::optional<Dims> axes = in.list();
  AccumulatorOptions options = {.shape = in.list(), .dtype = in.dtype(), .last = in.integer() != 0};
  const std::int64_t initial_type = in.integer();
  const std::int64_t initial = in.integer();
  if (initial_type >= 0) {
    options.initial = initial_type == 0   ? Scalar(initial)
                      : initial_type == 1 ? Scalar(std::bit_cast<std::uint64_t>(initial))
                                          : Scalar(std::bit_cast<double>(initial));
  }
  options.correction = in.real();

  State state(op, axes ? Axes(*axes) : Axes::all(), options);
  state.dtype = in.dtype();
  state.shape = in.list().value_or(Dims());
  state.end = in.integer();
  state.placed = in.integer() != 0;
  element_count(state.shape);
  const std::int64_t count = state.dtype ? element_count(result_shape(state.shape, state.axes)) : 0;
  // Memory is taken only for as many sets as the bytes could hold.
  if (Int128{count} * SetStates::kLaneBytes > in.left() || state.end < 0 ||
      (state.dtype && options.shape.value_or(state.shape) != state.shape))
    Reader::refuse();
  if (const std::optional<DType> input = state.dtype) {
    SetStates& states = state.states.emplace(state.make_states(*input, state.shape));
    if (version == 1) {
      const std::string_view cells = in.take(count * std::int64_t{kVersion1CellBytes});
      if (!read_version1(cells, *state.row, *input, states)) Reader::refuse();
    }
    for (std::size_t plane = 0; version == 2 && plane < states.planes(); ++plane) {
      const std::string_view lanes = in.take(count * std::int64_t{SetStates::kLaneBytes});
      copy_in_steps(states.address(plane), lanes.data(), lanes.size());
    }
  }
  if (in.left() != 0) Reader::refuse();
  return state;
}

}  // namespace tenfold::stream
