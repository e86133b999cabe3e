#include "cpu/domains/key_bounds.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/fail.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::int64_t kLeast = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kKeysAtOnce = tuning::kLabelPiece;

const Operand& keys_in(const Call& call) {
  if (!call.keys) fail(ErrorCode::internal, "the call has no keys");
  return *call.keys;
}

std::int64_t key_of(double value) {
  const auto size = std::bit_cast<std::int64_t>(std::abs(value));
  return value < 0 ? -size : size;
}

double value_of(std::int64_t key) {
  return key < 0 ? -std::bit_cast<double>(-key) : std::bit_cast<double>(key);
}

/// It has no branch and no comparison, so the compiler can use any vectors.
bool is_rising(const std::int64_t* keys, std::int64_t count) {
  std::uint64_t falls = 0;
  for (std::int64_t i = 1; i < count; ++i) {
    const auto before = static_cast<std::uint64_t>(keys[i - 1]);
    const auto own = static_cast<std::uint64_t>(keys[i]);
    const std::uint64_t step = own - before;
    // The sign of the step is wrong just where it overflows.
    falls |= step ^ ((own ^ before) & (step ^ own));
  }
  return falls >> 63U == 0;
}

/// Gives the keys at which a window starts and before which it ends. Distances are compared
/// exactly, so a float key is in a window just if its true distance allows it.
class Span {
 public:
  Span(const Series& series, bool has_floats)
      : ends_at_own_place(!series.center && holds(series, Closed::right)),
        has_floats_(has_floats),
        holds_left_(holds(series, Closed::left)),
        holds_right_(holds(series, Closed::right)),
        is_centred_(series.center) {
    const Scalar width = series.width.value_or(0.0);
    real_ = nearest_real(width) / (is_centred_ ? 2 : 1);
    const auto whole = [&](bool is_held) {
      const auto* real = std::get_if<double>(&width);
      const double rounded = real == nullptr ? 0 : is_held ? std::floor(*real) : std::ceil(*real);
      const Int128 steps =
          real != nullptr ? static_cast<Int128>(std::min(rounded, 0x1p66))
                          : std::visit([](auto own) { return static_cast<Int128>(own); }, width);
      return static_cast<std::uint64_t>(
          std::min<Int128>((steps - (is_held ? 0 : 1)) / (is_centred_ ? 2 : 1), ~std::uint64_t{0}));
    };
    back_ = whole(holds_left_);
    ahead_ = whole(holds_right_);
  }

  [[nodiscard]] std::int64_t start_for(std::int64_t key) const {
    if (has_floats_) return beyond(key, -real_, !holds_left_);
    const auto own = static_cast<std::uint64_t>(key);
    return static_cast<std::int64_t>(own - std::min(back_, own - kLeastBits));
  }
  /// The same for some keys that rise.
  void find_starts(const std::int64_t* keys, std::int64_t count, std::int64_t* starts) const {
    std::int64_t i = 0;
    for (; i < count && (has_floats_ || start_for(keys[i]) == kLeast); ++i)
      starts[i] = start_for(keys[i]);
    for (const std::uint64_t back = back_; i < count; ++i)
      starts[i] = static_cast<std::int64_t>(static_cast<std::uint64_t>(keys[i]) - back);
  }
  /// `kMost` stands for the end of the series.
  [[nodiscard]] std::int64_t end_for(std::int64_t key) const {
    if (!is_centred_) return key;
    if (has_floats_) return beyond(key, real_, holds_right_);
    return static_cast<std::int64_t>(std::min<Int128>(Int128{key} + ahead_ + 1, kMost));
  }
  [[nodiscard]] bool reaches_the_end(std::int64_t key) const {
    return is_centred_ && !has_floats_ && Int128{key} + ahead_ >= kMost;
  }

  bool ends_at_own_place;

 private:
  static constexpr auto kLeastBits = static_cast<std::uint64_t>(kLeast);

  static bool holds(const Series& series, Closed end) {
    return series.closed == end || series.closed == Closed::both;
  }

  /// The least key that is at least the exact sum or, if `is_strict`, more than it.
  static std::int64_t beyond(std::int64_t key, double distance, bool is_strict) {
    const double value = value_of(key);
    const double sum = value + distance;
    const double moved = sum - value;
    const double lost = (value - (sum - moved)) + (distance - moved);
    return key_of(sum) + (lost > 0 || (is_strict && lost == 0) ? 1 : 0);
  }

  bool has_floats_;
  bool holds_left_;
  bool holds_right_;
  bool is_centred_;
  double real_;
  std::uint64_t back_;
  std::uint64_t ahead_;
};

/// Replaces each of some rising bounds by the number of keys under it. The keys are followed by
/// `kStep` times `kMost`. A few chains are under way at once, and few steps take a branch.
constexpr std::int64_t kStep = 4;
void count_keys_under(const std::int64_t* keys, std::int64_t key_count, std::int64_t* bounds,
                      std::int64_t count) {
  constexpr std::int64_t kChains = 4;
  const auto advance = [keys](std::int64_t& under, std::int64_t& bound) {
    for (std::int64_t passed = kStep; passed == kStep; under += passed) {
      passed = 0;
      for (std::int64_t i = 0; i < kStep; ++i) passed += keys[under + i] < bound ? 1 : 0;
    }
    bound = under;
  };
  const std::int64_t each = count / kChains;
  std::int64_t under[kChains];
  for (std::int64_t chain = 0; chain < kChains; ++chain)
    under[chain] = std::lower_bound(keys, keys + key_count, bounds[chain * each]) - keys;
  for (std::int64_t i = 0; i < each; ++i) {
#pragma GCC unroll 4
    for (std::int64_t chain = 0; chain < kChains; ++chain)
      advance(under[chain], bounds[chain * each + i]);
  }
  for (std::int64_t i = kChains * each; i < count; ++i) advance(under[kChains - 1], bounds[i]);
}

}  // namespace

KeyReader::KeyReader(const SeriesJob& job)
    : job_(job),
      keys_(keys_in(job.call)),
      source_(job, keys_, job.addresses.inputs.keys, Along::labels, widest_like(keys_.element()),
              as_size(std::min(kKeysAtOnce, job.series.length))) {}

void KeyReader::convert(Range places, std::int64_t* to) {
  const std::int64_t flip = keys_.dtype == DType::uint64 ? kLeast : 0;
  for (std::int64_t first = places.first; first < places.end;
       first += kKeysAtOnce, to += kKeysAtOnce) {
    const std::int64_t count = std::min(kKeysAtOnce, places.end - first);
    const std::byte* given = source_.part(keys_.strides[0], first, count);
    if (has_floats()) {
      for (std::int64_t i = 0; i < count; ++i) to[i] = key_of(read_element<double>(given + 8 * i));
    } else {
      std::memcpy(to, given, 8 * as_size(count));
      for (std::int64_t i = 0; flip != 0 && i < count; ++i) to[i] ^= flip;
    }
  }
}

void KeyReader::read(Range places, std::int64_t* to) {
  convert(places, to);
  std::int64_t* end = to + (places.end - places.first);
  const std::int64_t infinity = key_of(std::numeric_limits<double>::infinity());
  const auto is_missing = [&](std::int64_t key) {
    return has_floats() ? std::abs(key) >= infinity : key == kLeast && keys_.dtype == DType::int64;
  };
  if (to == end || (is_rising(to, end - to) && !is_missing(*to) && !is_missing(end[-1]))) return;
  const std::int64_t* fall = std::is_sorted_until(to, end);
  const std::int64_t* missing = std::find_if(to, end, is_missing);
  const std::string where =
      job_.series.is_within_groups
          ? "one in a group"
          : formatted("key {}", places.first + ((missing != end ? missing : fall) - to));
  if (missing != end)
    fail(ErrorCode::invalid_argument, "the keys must all be there, but {} is missing or infinite",
         where);
  fail(ErrorCode::invalid_argument,
       "the keys must not fall, but {} is under the one before it: sort by them first", where);
}

void KeyReader::check_all() {
  const Buffer<std::int64_t> keys(as_size(kKeysAtOnce + 1));
  for (std::int64_t first = 0; first < job_.series.length; first += kKeysAtOnce) {
    check_interrupt();
    read({first, std::min(first + kKeysAtOnce + 1, job_.series.length)}, keys.row());
  }
}

std::int64_t KeyReader::at(std::int64_t place) {
  std::int64_t key = 0;
  convert({place, place + 1}, &key);
  return key;
}

std::int64_t KeyReader::first_from(std::int64_t key, std::int64_t near) {
  const std::int64_t length = job_.series.length;
  std::int64_t low = near;
  std::int64_t high = near;
  for (std::int64_t step = 64; low > 0 && at(low - 1) >= key; step *= 4)
    low = std::max<std::int64_t>(low - step, 0);
  for (std::int64_t step = 64; high < length && at(high) < key; step *= 4)
    high = std::min(high + step, length);
  while (low < high) {
    const std::int64_t middle = low + (high - low) / 2;
    if (at(middle) < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::vector<WindowPiece> pieces_of_windows(const SeriesJob& job) {
  KeyReader keys(job);
  const Span span(job.series, keys.has_floats());
  const std::int64_t length = job.series.length;
  const std::int64_t least =
      job.schedule.series_count == 1 ? tuning::kKeyedPiece : tuning::kSharedKeyedPiece;
  const auto end_of = [&](std::int64_t set) {
    if (!job.series.center) return set + 1;
    const std::int64_t key = keys.at(set);
    if (span.reaches_the_end(key)) return length;
    return std::max(keys.first_from(span.end_for(key), set), set + 1);
  };
  std::vector<WindowPiece> pieces;
  for (std::int64_t first = 0, end = 0; first < length; first = end) {
    check_interrupt();
    // The key before the piece is read in any case, so that no fall is missed.
    const std::int64_t start = std::min(keys.first_from(span.start_for(keys.at(first)), first),
                                        std::max<std::int64_t>(first - 1, 0));
    end = std::min(first + std::max(least, 2 * (end_of(first) - start)), length);
    pieces.push_back({{first, end}, {start, end_of(end - 1)}});
  }
  return pieces;
}

WindowBounds::WindowBounds(const SeriesJob& job, const WindowPiece& piece)
    : bounds_(as_size(piece.sets.end - piece.sets.first), 2) {
  const std::int64_t count = piece.sets.end - piece.sets.first;
  const std::int64_t places = piece.places.end - piece.places.first;
  const std::int64_t lead = piece.sets.first - piece.places.first;
  const Buffer<std::int64_t> copy(as_size(places + kStep));
  KeyReader reader(job);
  reader.read(piece.places, copy.row());
  std::fill_n(copy.row() + places, kStep, kMost);
  const std::int64_t* own = copy.row() + lead;
  const Span span(job.series, reader.has_floats());
  std::int64_t* starts = bounds_.row(0);
  std::int64_t* ends = bounds_.row(1);
  span.find_starts(own, count, starts);
  count_keys_under(copy.row(), places, starts, count);
  if (span.ends_at_own_place) {
    std::iota(ends, ends + count, lead + 1);
  } else {
    for (std::int64_t i = 0; i < count; ++i) ends[i] = span.end_for(own[i]);
    count_keys_under(copy.row(), places, ends, count);
    for (std::int64_t i = count - 1; i >= 0 && span.reaches_the_end(own[i]); --i) ends[i] = places;
  }
  constexpr std::int64_t kTogether = 64;
  for (std::int64_t i = 0; i < count; i += kTogether)
    longest = std::max(longest, ends[std::min(i + kTogether, count) - 1] - starts[i]);
}

void find_decay_factors(const SeriesJob& job, double* factors) {
  const std::int64_t length = job.series.length;
  factors[0] = 1;
  share(job.threads, plan::divide_up(length, kKeysAtOnce), 8 * job.work_of(1), [&](Range pieces) {
    KeyReader reader(job);
    const Buffer<std::int64_t> copy(as_size(kKeysAtOnce + 1));
    const std::int64_t* keys = copy.row();
    for (std::int64_t first = pieces.first * kKeysAtOnce; first < pieces.end * kKeysAtOnce;
         first += kKeysAtOnce) {
      check_interrupt();
      const std::int64_t count = std::min(kKeysAtOnce + 1, length - first);
      reader.read({first, first + count}, copy.row());
      for (std::int64_t i = 1; i < count; ++i) {
        const double gap = reader.has_floats()
                               ? value_of(keys[i]) - value_of(keys[i - 1])
                               : static_cast<double>(static_cast<std::uint64_t>(keys[i]) -
                                                     static_cast<std::uint64_t>(keys[i - 1]));
        const double halvings = gap / job.series.halflife;
        factors[first + i] = halvings < 1000 ? std::exp2(-halvings) : 0;
      }
    }
  });
}

}  // namespace tenfold::cpu
