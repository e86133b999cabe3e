#pragma once

// Turns keys into what the drivers see: the starts and ends of windows, or the factors of a decay.
// Keys are the caller's, so each piece is read once, into a copy, which is checked and then used.

#include <vector>

#include "cpu/domains/transfer.hpp"

namespace tenfold::cpu {

/// Gives keys of any dtype as int64s in the same order, with adjacent values for adjacent floats.
class KeyReader {
 public:
  explicit KeyReader(const SeriesJob& job);

  /// Throws if one of these is missing, or is under the one before it.
  void read(Range places, std::int64_t* to);
  void check_all();
  [[nodiscard]] std::int64_t at(std::int64_t place);
  /// The first place whose key is at least this, which is sought outward from `near`.
  [[nodiscard]] std::int64_t first_from(std::int64_t key, std::int64_t near);
  [[nodiscard]] bool has_floats() const { return is_float(keys_.dtype); }

 private:
  void convert(Range places, std::int64_t* to);

  const SeriesJob& job_;
  const Operand& keys_;
  Source source_;
};

/// Adjacent windows that are found together, and places that hold all their elements.
struct WindowPiece {
  Range sets;
  Range places;
};

/// The pieces follow from the keys alone, so threads do not change the bits. Each has at least as
/// many windows as its first one has elements, which keeps the work in proportion to the series.
std::vector<WindowPiece> pieces_of_windows(const SeriesJob& job);

/// Where the windows of a piece start and end, counted from its first place.
class WindowBounds {
 public:
  WindowBounds(const SeriesJob& job, const WindowPiece& piece);

  [[nodiscard]] const std::int64_t* starts() const { return bounds_.row(0); }
  [[nodiscard]] const std::int64_t* ends() const { return bounds_.row(1); }

  /// None of them has more elements.
  std::int64_t longest = 0;

 private:
  Buffer<std::int64_t> bounds_;
};

/// Calls `visit(piece, bounds, series)` for each piece and some of the series, on the job's
/// threads. `share` is the job's own, or else `cpu::share`.
template <class Share, class Visitor>
void for_each_piece(const SeriesJob& job, const Share& share, const Visitor& visit) {
  const std::vector<WindowPiece> pieces = pieces_of_windows(job);
  const std::int64_t series = job.schedule.series_count;
  const std::int64_t parts = std::min(job.parts_for(std::ssize(pieces)), series);
  const std::int64_t each = plan::divide_up(series, parts);
  share(job.threads, std::ssize(pieces) * parts, job.work(), [&](Range numbers) {
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      const WindowPiece& piece = pieces[as_size(number / parts)];
      const std::int64_t first = number % parts * each;
      if (first < series)
        visit(piece, WindowBounds(job, piece), Range{first, std::min(first + each, series)});
    }
  });
}

/// For each place, how far the weights fade on the way from the place before it.
void find_decay_factors(const SeriesJob& job, double* factors);

}  // namespace tenfold::cpu
