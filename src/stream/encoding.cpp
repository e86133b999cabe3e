// The stored form of an accumulator. docs/guides/scaling-out.md lays it out; a change to it needs a
// new version, and a reader for each earlier one.

#include <algorithm>
#include <bit>
#include <cmath>

#include "algebra/scaled.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/interrupt.hpp"
#include "stream/checksum.hpp"
#include "stream/state.hpp"
#include "stream/version1.hpp"

namespace tenfold::stream {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "TENFOLDA";
constexpr std::int64_t kVersion = 3;
constexpr std::size_t kHeaderBytes = kMagic.size() + sizeof kVersion;

/// Whether the last word is the checksum of all between it and the header.
bool ends_with_checksum(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes + sizeof(std::int64_t)) return false;
  const std::size_t end = bytes.size() - sizeof(std::int64_t);
  return checksum_of(bytes.substr(kHeaderBytes, end - kHeaderBytes)) ==
         read_element<std::int64_t>(reinterpret_cast<const std::byte*>(bytes.data()) + end);
}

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
  void scalar(const std::optional<Scalar>& value) {
    integer(value ? static_cast<std::int64_t>(value->index()) : -1);
    integer(std::visit([](auto own) { return std::bit_cast<std::int64_t>(own); },
                       value.value_or(Scalar())));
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
  std::optional<Scalar> scalar() {
    const std::int64_t type = integer();
    const std::int64_t bits = integer();
    if (type < 0) return std::nullopt;
    return type == 0   ? Scalar(bits)
           : type == 1 ? Scalar(std::bit_cast<std::uint64_t>(bits))
                       : Scalar(std::bit_cast<double>(bits));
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

void write_region(Writer& out, const Region& region) {
  region.for_each_box([&](const Region::Box& box) {
    out.list(&box.first);
    out.list(&box.end);
  });
  out.list(nullptr);
}

void read_region(Reader& in, State& state) {
  while (const std::optional<Dims> first = in.list()) {
    check_interrupt();
    const Region::Box box = {*first, in.list().value_or(Dims())};
    bool is_sound = box.first.size() == state.shape.size() && box.end.size() == state.shape.size();
    for (std::size_t axis = 0; is_sound && axis < box.first.size(); ++axis)
      is_sound = 0 <= box.first[axis] && box.first[axis] < box.end[axis];
    if (!is_sound || !state.dtype || state.covered.meets(box)) Reader::refuse();
    state.covered.add(box);
  }
}

/// Before version 3, only appended chunks left a trace of where they lay.
void infer_region(State& state) {
  Region::Box box = {state.shape, state.shape};
  std::ranges::fill(box.first, 0);
  const std::uint32_t reduced = state.axes.mask(box.end.size());
  if (reduced != 0) box.end[static_cast<std::size_t>(std::countr_zero(reduced))] = state.end;
  if (!state.placed && std::ranges::count(box.end, 0) == 0) state.covered.add(box);
}

/// Before version 3, a sum or a product of integers had only the first of its planes.
bool gained_a_plane(const State& state) {
  return state.row->result == ResultRule::wide_integer && is_integer(state.result_dtype());
}

/// Whatever had wrapped by then cannot be known, so the value is taken as it stands.
void add_second_plane(const State& state, const SetStates& states) {
  const bool is_signed = is_signed_integer(state.result_dtype());
  for (std::size_t set = 0; set < states.count(); ++set) {
    if (set % 65536 == 65535) check_interrupt();
    const auto bits = read_element<std::uint64_t>(states.address(0, set));
    const Int128 value = is_signed ? Int128{static_cast<std::int64_t>(bits)} : Int128{bits};
    if (state.row->accumulator == AccumulatorKind::product) {
      write_element(static_cast<double>(value), states.address(1, set));
    } else {
      write_element<std::int64_t>(value < 0 ? -1 : 0, states.address(1, set));
    }
  }
}

/// In version 2, a sum of float64 that is now exact had a last plane, with a power of 2.
void apply_exponents(Reader& in, SetStates& states) {
  for (std::size_t set = 0; set < states.count(); ++set) {
    if (set % 65536 == 65535) check_interrupt();
    const double exponent = in.real();
    const PairPlace pair = states.pair(set);
    const auto high = read_element<double>(pair.high);
    if (exponent == 0 || high == 0 || !std::isfinite(high)) continue;
    if (exponent != scalar::kExponentOfSums) Reader::refuse();
    LongTotal total;
    for (const std::byte* part : {pair.high, pair.low})
      total.add_product(read_element<double>(part), std::ldexp(1.0, scalar::kExponentOfSums));
    states.hold(set, total);
  }
}

/// They fill all but the checksum.
Spills read_spills(Reader& in, std::size_t sets) {
  std::vector<std::uint64_t> words(std::max<std::size_t>(in.left() / sizeof(std::uint64_t), 1) - 1);
  for (std::uint64_t& word : words) word = static_cast<std::uint64_t>(in.integer());
  std::optional<Spills> spills = Spills::from_words(words, sets);
  if (!spills) Reader::refuse();
  return std::move(*spills);
}

void read_states(Reader& in, std::int64_t version, DType input, State& state) {
  SetStates& states = state.states.emplace(
      state.make_states({input, state.other_dtype, state.weight_dtype}, state.shape));
  const auto count = static_cast<std::int64_t>(states.count());
  const bool lacks_a_plane = version < 3 && gained_a_plane(state);
  if (version == 1) {
    const std::string_view cells = in.take(count * std::int64_t{kVersion1CellBytes});
    if (!read_version1(cells, *state.row, input, states)) Reader::refuse();
  }
  for (std::size_t plane = 0; version > 1 && plane < (lacks_a_plane ? 1 : states.planes());
       ++plane) {
    const std::string_view lanes = in.take(count * std::int64_t{SetStates::kLaneBytes});
    copy_in_steps(states.address(plane), lanes.data(), lanes.size());
  }
  if (lacks_a_plane) add_second_plane(state, states);
  if (!states.is_exact()) return;
  if (version == 2 && input == DType::float64) apply_exponents(in, states);
  if (version >= 3) states.spills() = read_spills(in, states.count());
}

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
  out.scalar(options.initial);
  out.real(options.correction);
  out.integer(options.wrap ? 1 : 0);
  if (state.row->options.has(Option::unbiased)) {
    out.integer(options.unbiased ? 1 : 0);
    out.integer(options.pearson ? 1 : 0);
  }
  if (has_bins(*state.row)) out.integer(state.states_per_set);
  for (const Scalar& edge : options.edges) out.scalar(edge);
  out.text(state.dtype ? name_of(*state.dtype) : "");
  if (operands_of(*state.row) == 2) out.text(state.other_dtype ? name_of(*state.other_dtype) : "");
  if (state.row->options.has(Option::weight))
    out.text(state.weight_dtype ? name_of(*state.weight_dtype) : "");
  out.list(&state.shape);
  out.integer(state.end);
  out.integer(state.placed ? 1 : 0);
  write_region(out, state.covered);
  if (const auto& states = state.states) {
    const std::size_t plane_bytes = states->count() * SetStates::kLaneBytes;
    const auto spills =
        states->is_exact() ? states->spills().words() : std::vector<std::uint64_t>();
    out.bytes.reserve(out.bytes.size() + states->planes() * plane_bytes +
                      (spills.size() + 1) * sizeof(std::int64_t));
    for (std::size_t plane = 0; plane < states->planes(); ++plane)
      append_in_steps(out.bytes,
                      {reinterpret_cast<const char*>(states->address(plane)), plane_bytes});
    for (const std::uint64_t word : spills) out.integer(static_cast<std::int64_t>(word));
  }
  out.integer(checksum_of(std::string_view(out.bytes).substr(kHeaderBytes)));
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
  // An earlier version has no checksum, so one that has is a later one with a damaged header.
  if (ends_with_checksum(bytes) != (version >= 3)) Reader::refuse();
  const Op op = parse_op(in.text());
  const std::optional<Dims> axes = in.list();
  AccumulatorOptions options = {.shape = in.list(), .dtype = in.dtype(), .last = in.integer() != 0};
  options.initial = in.scalar();
  options.correction = in.real();
  options.wrap = version >= 3 ? in.integer() != 0 : options.dtype && is_integer(*options.dtype);
  const OpRow& row = row_of(op);
  // Until version 3, an accumulator took only the ops of one operand that had a reader.
  if (version < 3 && !row.streams_by_reader) Reader::refuse();
  if (row.options.has(Option::unbiased)) {
    options.unbiased = in.integer() != 0;
    options.pearson = in.integer() != 0;
  }
  const std::int64_t bins = has_bins(row) ? in.integer() : 0;
  if (row.options.has(Option::bins)) options.bins = bins;
  for (std::int64_t i = 0; row.options.has(Option::edges) && i <= bins; ++i)
    options.edges.push_back(in.scalar().value_or(Scalar()));

  State state(op, axes ? Axes(*axes) : Axes::all(), options);
  state.dtype = in.dtype();
  if (operands_of(row) == 2) state.other_dtype = in.dtype();
  if (version >= 3 && row.options.has(Option::weight)) state.weight_dtype = in.dtype();
  state.shape = in.list().value_or(Dims());
  state.end = in.integer();
  state.placed = in.integer() != 0;
  element_count(state.shape);
  const std::int64_t count = state.dtype ? element_count(state.result_shape(state.shape)) : 0;
  // Memory is taken only for as many sets as the bytes could hold.
  if (Int128{count} * SetStates::kLaneBytes > in.left() || state.end < 0 ||
      (state.dtype && options.shape.value_or(state.shape) != state.shape))
    Reader::refuse();
  if (version >= 3) read_region(in, state);
  if (const std::optional<DType> input = state.dtype) {
    if (version < 3) infer_region(state);
    read_states(in, version, *input, state);
  }
  if (version >= 3) in.integer();
  if (in.left() != 0) Reader::refuse();
  return state;
}

}  // namespace tenfold::stream
