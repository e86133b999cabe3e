// The stored form of an accumulator. docs/scaling-out.md lays it out; a change to it needs a new
// version, and a reader for each earlier one.

#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "stream/state.hpp"

namespace tenfold::stream {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "TENFOLDA";
constexpr std::int64_t kVersion = 1;
constexpr std::size_t kCellBytes = 10 * sizeof(std::int64_t);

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
  /// `long double` differs between machines, so it is a power of 2 and three doubles.
  void wide(const Wide& value) {
    const bool ordinary = std::isfinite(value.high) && value.high != 0;
    const bool in_range =
        !ordinary || (std::abs(value.high) > 0x1p-800L && std::abs(value.high) < 0x1p800L);
    const int exponent = in_range ? 0 : std::ilogb(value.high);
    Wide rest = in_range
                    ? value
                    : Wide{std::ldexp(value.high, -exponent), std::ldexp(value.low, -exponent)};
    integer(exponent);
    for (int part = 0; part < 3; ++part) {
      const auto taken = static_cast<double>(rest.high);
      real(ordinary || part == 0 ? taken : 0);
      rest.add({-Real{taken}});
    }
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
  Wide wide() {
    const auto exponent = static_cast<int>(integer());
    Wide value = {real()};
    for (int part = 1; part < 3; ++part) {
      if (const double next = real(); next != 0) value.add({next});
    }
    return exponent == 0 ? value
                         : Wide{std::ldexp(value.high, exponent), std::ldexp(value.low, exponent)};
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
  out.bytes.reserve(out.bytes.size() + state.cells.size() * kCellBytes);
  for (const Cell& cell : state.cells) {
    out.integer(cell.count);
    out.integer(cell.index);
    out.wide(cell.first);
    out.wide(cell.second);
  }
  return std::move(out.bytes);
}

State decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic))
    fail(ErrorCode::bad_file, "these bytes are not a stored accumulator");
  const DefaultFloatMode mode;
  Reader in(bytes.substr(kMagic.size()));
  if (const std::int64_t version = in.integer(); version != kVersion) {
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
  if (Int128{count} * kCellBytes != in.left() || state.end < 0 ||
      (state.dtype && options.shape.value_or(state.shape) != state.shape))
    Reader::refuse();
  state.cells.resize(static_cast<std::size_t>(count));
  for (Cell& cell : state.cells) {
    cell = {in.integer(), in.integer(), in.wide(), in.wide()};
    if (cell.count < 0) Reader::refuse();
  }
  return state;
}

}  // namespace tenfold::stream
