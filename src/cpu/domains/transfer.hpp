#pragma once

// Brings elements of any layout and dtype to the loops, and takes results back. What the loops can
// reach where it lies is not copied.

#include <optional>

#include "cpu/domains/job.hpp"

namespace tenfold::cpu {

/// Some adjacent places of each lane of a tile. Places outside the series are passed over.
struct Places {
  /// The place of the first row in the first lane.
  std::int64_t first;
  std::int64_t rows;
  /// 1, or -1 for rows that go backward.
  std::int64_t direction = 1;
};

/// Where the panel that is read after this one starts: so many rows and lanes further on.
struct NextPanel {
  /// Of a tile that is read in `steps` rows, once `done` have been, and then `rows` more. The next
  /// tile lies beside it.
  static NextPanel in_turn(const Tile& tile, std::int64_t done, std::int64_t rows,
                           std::int64_t steps) {
    return done + rows < steps ? NextPanel{rows} : NextPanel{-done, tile.width};
  }

  std::int64_t rows;
  std::int64_t lanes = 0;
};

/// Reads one tensor as `dtype`, at most `capacity` elements of each member of a bundle at a time.
/// Each result is valid until the next, and a vector more than it holds may be read.
class Source {
 public:
  /// With `flags_rounding`, an integer that a float64 may not hold raises the flag for overflow.
  Source(const SeriesJob& job, const Storage& tensor, const void* data, Along::Role role,
         DType dtype, std::size_t capacity, bool flags_rounding = false);

  /// Adjacent places of the series that starts at `at`.
  const std::byte* line(const SeriesOffsets& at, std::int64_t first, std::int64_t count);
  /// The places that a list names. `offsets` has room for as many.
  const std::byte* listed(const SeriesOffsets& at, const std::int64_t* list, std::int64_t count,
                          std::int64_t* offsets);
  /// Adjacent elements of a tensor that has just one axis.
  const std::byte* part(std::int64_t stride, std::int64_t first, std::int64_t count);
  /// Elements that lie `strides` apart, from `at` on.
  const std::byte* along(const SeriesOffsets& at, const SeriesOffsets& strides, std::int64_t count);
  /// A row for each place. The lanes past the tile's width may hold anything, and the places that
  /// have no element hold zeros.
  Strip rows(const Tile& tile, const Places& places);
  Strip listed_rows(const Tile& tile, const std::int64_t* list, std::int64_t count);

  /// What to prefetch while those rows are worked on.
  [[nodiscard]] Upcoming upcoming(const Tile& tile, const Places& places, NextPanel next) const;

  /// Whether the loops can read any of a tile's rows where they lie.
  [[nodiscard]] bool is_direct(const Tile& tile) const {
    return is_native_ && tile.lane_strides[role_] == size_ && tile.width % kFoldLanes == 0;
  }
  [[nodiscard]] const std::byte* address(std::int64_t offset) const { return data_ + offset; }

 private:
  void pack(std::int64_t offset, std::int64_t count, std::int64_t stride, std::int64_t length,
            std::int64_t element_stride, std::size_t place, std::size_t pitch);
  const std::byte* converted(std::size_t count);
  /// Whether whole vectors stay within the tensor, in a row that starts here.
  [[nodiscard]] bool has_room(const Tile& tile, std::int64_t offset) const {
    return offset + static_cast<std::int64_t>(in_whole_lanes(tile.width)) * size_ <=
           tensor_.span.end;
  }
  Strip adjacent_rows(const Tile& tile, const Places& places);
  void pack_rows(const Tile& tile, const Places& places, std::int64_t members);

  const SeriesJob& job_;
  const Storage& tensor_;
  const std::byte* data_;
  Along::Role role_;
  std::int64_t size_;
  std::size_t wanted_size_;
  const Movers& movers_;
  /// Null if the bits need no change.
  Converter convert_;
  bool is_native_;
  /// The packed elements, and the converted ones.
  Buffer<std::byte> buffers_;
  /// What `rows` last brought to them.
  const std::byte* packed_rows_ = nullptr;
};

/// Reads the elements, the mask, the second operand and the weights together.
class PanelReader {
 public:
  PanelReader(const FoldJob& job, std::size_t capacity);

  Panel line(const SeriesOffsets& at, std::int64_t first, std::int64_t count);
  /// One row, with a lane for each element. It has no places yet.
  Panel along(const SeriesOffsets& at, const SeriesOffsets& strides, std::int64_t count);
  Panel rows(const Tile& tile, const Places& places, NextPanel next);
  Panel listed_rows(const Tile& tile, const std::int64_t* list, std::int64_t count);

 private:
  [[nodiscard]] Panel panel_of(std::size_t rows, std::size_t width, Strip elements) const;

  const FoldJob& job_;
  Panel blank_ = {};
  Source elements_;
  /// Without a mask, it reads one that is true everywhere, to hide the places outside a series.
  Source mask_;
  std::optional<Source> second_;
  std::optional<Source> weights_;
};

/// Reads the elements that are to be sorted into bins, with their mask.
class BinReader {
 public:
  struct Rows {
    [[nodiscard]] BinLine line(std::int64_t row, const std::uint32_t* offsets) const {
      return {elements.data + row * elements.row_stride, mask.data + row * mask.row_stride, width,
              offsets};
    }

    Strip elements;
    Strip mask;
    std::size_t width;
  };

  BinReader(const SeriesJob& job, std::size_t capacity);

  BinLine line(const SeriesOffsets& at, std::int64_t first, std::int64_t count,
               const std::uint32_t* offsets);
  Rows rows(const Tile& tile, const Places& places);

 private:
  Source elements_;
  std::optional<Source> mask_;
};

/// The labels, the offsets, or the elements that are sorted into bins.
const Operand& labels_in(const Call& call);

/// Some adjacent rows of a panel.
Panel rows_of(Panel panel, std::int64_t first, std::int64_t count);

/// Writes results that come as `dtype`, at most `capacity` at a time.
class Sink {
 public:
  Sink(const SeriesJob& job, DType dtype, std::size_t capacity);

  /// Where the loops should write the rows of results of these sets. `commit` must follow.
  Emission open(const Tile& tile, const Places& sets);
  void commit(const Tile& tile, const Places& sets);

  /// The same for `count` results that lie `stride` apart in the first output.
  std::byte* open_line() const { return buffers_.row(0); }
  void commit_line(std::byte* results, std::int64_t offset, std::int64_t stride,
                   std::int64_t count) const;
  /// The same for lines whose results come `pitch` apart. Only `to`'s counts and strides are read.
  void commit_lines(std::size_t pitch, std::int64_t offset, Lines to) const;

 private:
  [[nodiscard]] bool is_direct(const Tile& tile, const Places& sets) const;
  /// Offsets and strides are given as those of the first output.
  [[nodiscard]] std::int64_t in_this_output(std::int64_t bytes) const {
    return job_.call.offset_in_output(job_.output, bytes);
  }
  std::byte* converted(std::byte* results, std::size_t count) const;
  /// Throws unless all of these `Misfits::written` are 0.
  void verify(const std::byte* misfits, std::int64_t count) const;

  const SeriesJob& job_;
  const Storage& tensor_;
  std::byte* data_;
  std::int64_t size_;
  std::size_t given_size_;
  const Movers& movers_;
  Converter convert_;
  Buffer<std::byte> buffers_;
};

/// Turns the states of groups or segments into results, by way of the carry if there is one.
class StateWriter {
 public:
  StateWriter(const FoldJob& job, std::size_t capacity);

  /// The states are those of one set in each lane of a tile.
  void write_lanes(States states, const Tile& tile, std::int64_t set);
  /// The states are those of adjacent sets of one series.
  void write_sets(States states, SeriesOffsets at, std::int64_t first_set, std::int64_t count);

 private:
  [[nodiscard]] bool take_whole_series(States states, const SeriesOffsets& at, std::int64_t stride,
                                       std::int64_t count) const;
  [[nodiscard]] States scaled(States states, std::int64_t count) const;
  /// Calls `write(sink, constants)` for the job's output, and for the second of a pair.
  template <class Write>
  void for_each_output(const Write& write);
  States after_carry(States states, const Cells& carried, std::int64_t count) const;

  const FoldJob& job_;
  Sink sink_;
  StateRows merged_;
  Buffer<std::uint64_t> scaled_;
  SeriesJob job_of_second_;
  std::optional<Sink> sink_of_second_;
};

}  // namespace tenfold::cpu
