// Boxes slide along one axis at a time, and pass on states, so each result is rounded once. They
// are found in tiles. The lanes take a tile's *inner* axis, and its *rows* are a few spans of van
// Herk's method along another. The inner axis comes last, once the tile has been transposed.

#include <tuple>
#include <vector>

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

struct BoxAxis {
  [[nodiscard]] std::int64_t window() const { return before + after + 1; }
  [[nodiscard]] std::int64_t tiles() const { return plan::divide_up(extent, tile); }
  /// The most places that the boxes of one tile hold.
  [[nodiscard]] std::int64_t most_places() const { return std::min(tile + window() - 1, extent); }
  void cut(std::int64_t wanted) {
    const std::int64_t most = std::max(wanted, tuning::kBoxesInATile * (window() - 1));
    tile = plan::divide_up(extent, std::max<std::int64_t>((extent + most / 2) / most, 1));
  }

  std::int64_t extent = 1;
  SeriesOffsets strides = {};
  std::int64_t before = 0;
  std::int64_t after = 0;
  /// From one place of the series to the next, along this axis.
  std::int64_t place_step = 0;
  std::int64_t tile = 1;
};

/// A tile's part of one axis.
struct Stretch {
  Stretch() = default;
  Stretch(const BoxAxis& axis, std::int64_t number)
      : first_result(number * axis.tile),
        results(std::min(axis.tile, axis.extent - first_result)),
        first_place(std::max<std::int64_t>(first_result - axis.before, 0)),
        places(std::min(first_result + results + axis.after, axis.extent) - first_place) {}

  [[nodiscard]] StateWindows windows(const BoxAxis& axis, std::size_t width) const {
    return {places, results, first_place - (first_result - axis.before), axis.window(), width};
  }

  std::int64_t first_result;
  std::int64_t results;
  std::int64_t first_place;
  std::int64_t places;
};

struct BoxTiling {
  explicit BoxTiling(const SeriesJob& job) {
    const Call& call = job.call;
    std::vector<BoxAxis> axes;
    std::int64_t place_step = 1;
    for (std::size_t axis = call.space.shape.size(); axis-- > 0;) {
      const std::int64_t extent = call.space.shape[axis];
      if (extent == 1) continue;
      const Reach reach(job.series.sizes[axis], job.series.center, extent);
      axes.push_back({extent, plan::strides_along(call, axis), reach.before, reach.after});
      if (call.space.reduces(axis))
        axes.back().place_step = std::exchange(place_step, place_step * extent);
    }
    axes.resize(std::max<std::size_t>(axes.size(), 2));
    const auto take = [&axes](const auto& cost) {
      const auto best = std::ranges::min_element(axes, {}, cost);
      const BoxAxis taken = *best;
      axes.erase(best);
      return taken;
    };
    const auto shortfall = [](const BoxAxis& axis) {
      return -std::min<std::int64_t>(axis.extent, kFoldLanes);
    };
    inner = take([&](const BoxAxis& axis) {
      const std::int64_t stride = std::abs(axis.strides[Along::input]);
      return std::tuple(shortfall(axis), stride == 0, stride);
    });
    rows = take([&](const BoxAxis& axis) {
      return std::tuple(axis.window() == 1, shortfall(axis), -axis.window());
    });
    inner.cut(tuning::kBoxTileWidth);
    rows.tile = std::min(
        std::max<std::int64_t>(tuning::kBoxRows / rows.window(), 1) * rows.window(), rows.extent);
    count = inner.tiles() * rows.tiles();
    for (BoxAxis& axis : axes) {
      if (axis.window() > 1) axis.cut(tuning::kBoxTileDepth);
      (axis.window() > 1 ? middle : outer).push_back(axis);
      count *= axis.tiles();
    }
  }

  BoxAxis inner;
  BoxAxis rows;
  /// The other axes that the boxes slide along, and those that they do not.
  std::vector<BoxAxis> middle;
  std::vector<BoxAxis> outer;
  std::int64_t count;
};

/// A tile's states lie in *lines* along its inner axis: first by row, and then by the middle axes.
class BoxSlider {
 public:
  BoxSlider(const FoldJob& job, const BoxTiling& tiling)
      : job_(job),
        loops_(job.loops),
        tiling_(tiling),
        pitch_(in_whole_lanes(tiling.inner.most_places())),
        reader_(job, pitch_),
        sink_(job, loops_.constants.result, pitch_ * kTurned),
        lines_(loops_, pitch_ * most_lines(tiling), tiling.middle.empty() ? 1 : 2),
        running_(loops_, pitch_),
        turned_(loops_, tiling.inner.window() > 1 ? pitch_ * kTurned : 0, 2) {
    // The middle axes slide whole lines, to which a narrow tile does not reach.
    if (!tiling.middle.empty()) loops_.clear(lines_.row(), pitch_ * most_lines(tiling));
  }

  void find(std::int64_t number) {
    const auto next = [&number](const BoxAxis& axis) {
      return Stretch(axis, std::exchange(number, number / axis.tiles()) % axis.tiles());
    };
    inner_ = next(tiling_.inner);
    middle_.clear();
    for (const BoxAxis& axis : tiling_.middle) middle_.push_back(next(axis));
    rows_ = next(tiling_.rows);
    Spot origin;
    for (const BoxAxis& axis : tiling_.outer) origin = origin.moved(axis, next(axis).first_place);

    std::int64_t lines_in_a_row = 1;
    for (const Stretch& stretch : middle_) lines_in_a_row *= stretch.places;
    for (std::int64_t line = 0; line < lines_in_a_row; ++line) {
      Spot spot = origin.moved(tiling_.inner, inner_.first_place);
      std::int64_t rest = line;
      for (std::size_t i = middle_.size(); i-- > 0; rest /= middle_[i].places)
        spot = spot.moved(tiling_.middle[i], middle_[i].first_place + rest % middle_[i].places);
      slide_rows(spot, line, lines_in_a_row);
    }
    write(origin.moved(tiling_.inner, inner_.first_result), slide_middle(lines_in_a_row));
  }

 private:
  /// How many lines are transposed at once.
  static constexpr std::size_t kTurned = tuning::kBoxRows;

  struct Spot {
    [[nodiscard]] Spot moved(const BoxAxis& axis, std::int64_t steps) const {
      return {plan::advanced(at, axis.strides, steps), place + steps * axis.place_step};
    }

    SeriesOffsets at = {};
    std::int64_t place = 0;
  };

  static std::size_t most_lines(const BoxTiling& tiling) {
    std::int64_t lines = tiling.rows.tile;
    for (const BoxAxis& axis : tiling.middle) lines *= axis.most_places();
    return as_size(lines);
  }

  /// Takes in one line of elements, unless the row lies outside its axis.
  void absorb(const Spot& start, std::int64_t row, std::int64_t ahead, States from, States to,
              States whole = {}) {
    const BoxAxis& rows = tiling_.rows;
    const bool is_inside = row >= 0 && row < rows.extent;
    const Spot spot = start.moved(rows, is_inside ? row : 0);
    Panel panel = reader_.along(spot.at, tiling_.inner.strides, inner_.places);
    panel.rows = is_inside ? 1 : 0;
    panel.first_place = spot.place;
    panel.lane_step = tiling_.inner.place_step;
    const std::int64_t coming = std::clamp<std::int64_t>(row + ahead, 0, rows.extent - 1);
    panel.upcoming = {static_cast<const std::byte*>(job_.addresses.inputs.first) +
                          start.at[Along::input] + coming * rows.strides[Along::input],
                      0, tiling_.inner.strides[Along::input]};
    loops_.extend(panel, loops_.constants, from, to, whole);
  }

  void slide_rows(const Spot& start, std::int64_t line, std::int64_t lines_in_a_row) {
    const BoxAxis& axis = tiling_.rows;
    const std::int64_t end_of_tile = rows_.first_result + rows_.results;
    const auto states_of = [&](std::int64_t result) {
      return lines_.from(as_size((result - rows_.first_result) * lines_in_a_row + line) * pitch_);
    };
    for (std::int64_t first = rows_.first_result; first < end_of_tile; first += axis.window()) {
      check_interrupt();
      const std::int64_t end = std::min(first + axis.window(), end_of_tile);
      const std::int64_t pivot = first + axis.after + 1;
      States suffix = {};
      for (std::int64_t row = std::max(std::min(pivot, axis.extent), end - axis.before) - 1;
           row + axis.before >= first; --row) {
        const States own = states_of(std::min(row + axis.before, end - 1));
        absorb(start, row, -2, std::exchange(suffix, own), own);
      }
      for (std::int64_t result = first + 1, row = pivot; result < end; ++result, ++row) {
        absorb(start, row, 2, row == pivot ? States{} : running_.row(), running_.row(),
               states_of(result));
      }
    }
  }

  /// Returns which half of `lines_` has the states.
  std::size_t slide_middle(std::int64_t lines_in_a_row) {
    std::size_t half = 0;
    std::size_t width = as_size(lines_in_a_row) * pitch_;
    std::size_t slabs = as_size(rows_.results);
    for (std::size_t i = 0; i < middle_.size(); ++i, half ^= 1U) {
      const Stretch& own = middle_[i];
      width /= as_size(own.places);
      for (std::size_t slab = 0; slab < slabs; ++slab) {
        check_interrupt();
        loops_.slide_states(lines_.row(half, slab * as_size(own.places) * width),
                            own.windows(tiling_.middle[i], width),
                            lines_.row(half ^ 1U, slab * as_size(own.results) * width));
      }
      slabs *= as_size(own.results);
    }
    return half;
  }

  /// The lines are taken in runs along the last axis, whose results are evenly spaced.
  void write(const Spot& origin, std::size_t half) {
    const std::int64_t run = (middle_.empty() ? rows_ : middle_.end()[-1]).results;
    const std::int64_t step =
        (middle_.empty() ? tiling_.rows : tiling_.middle.back()).strides[Along::output];
    std::int64_t lines = rows_.results;
    for (const Stretch& stretch : middle_) lines *= stretch.results;
    const std::int64_t each = plan::divide_up(run, plan::divide_up(run, kTurned));
    for (std::int64_t line = 0, count = 0; line < lines; line += count) {
      check_interrupt();
      count = std::min(each, run - line % run);
      Spot spot = origin;
      std::int64_t rest = line;
      for (std::size_t i = middle_.size(); i-- > 0; rest /= middle_[i].results)
        spot = spot.moved(tiling_.middle[i], middle_[i].first_result + rest % middle_[i].results);
      spot = spot.moved(tiling_.rows, rows_.first_result + rest);
      write_lines(lines_.row(half, as_size(line) * pitch_), as_size(count), spot.at[Along::output],
                  step);
    }
  }

  void write_lines(States lines, std::size_t count, std::int64_t offset, std::int64_t step) {
    const BoxAxis& inner = tiling_.inner;
    const std::size_t results = as_size(inner_.results);
    if (inner.window() == 1) {
      for (std::size_t line = 0; line < count; ++line, lines.data += 8 * pitch_, offset += step) {
        loops_.finish(lines, results, loops_.constants, sink_.open_line());
        sink_.commit_line(sink_.open_line(), offset, inner.strides[Along::output], inner_.results);
      }
      return;
    }
    const std::size_t width = in_whole_lanes(static_cast<std::int64_t>(count));
    if (count != std::exchange(turned_lines_, count)) loops_.clear(turned_.row(0), pitch_ * width);
    for (std::size_t plane = 0; plane < loops_.planes; ++plane) {
      const std::byte* from = cells_of(lines).at(0, plane);
      job_.table.movers(8).pack(
          {from, as_size(inner_.places), 8, count, static_cast<std::ptrdiff_t>(8 * pitch_),
           from + 8 * pitch_ * count},
          cells_of(turned_.row(0)).at(0, plane), 8 * width);
    }
    loops_.slide_states(turned_.row(0), inner_.windows(inner, width), turned_.row(1));
    loops_.finish(turned_.row(1), results * width, loops_.constants, sink_.open_line());
    sink_.commit_lines(width, offset,
                       {nullptr, results, inner.strides[Along::output], count, step, nullptr});
  }

  const FoldJob& job_;
  const FoldLoops& loops_;
  const BoxTiling& tiling_;
  std::size_t pitch_;
  PanelReader reader_;
  Sink sink_;
  StateRows lines_;
  StateRows running_;
  StateRows turned_;
  /// The lanes after so many hold the state of no elements.
  std::size_t turned_lines_ = 0;
  Stretch inner_ = {};
  Stretch rows_ = {};
  PerAxis<Stretch> middle_;
};

}  // namespace

std::int64_t longest_chain_of_boxes(const SeriesProgram& program) {
  std::int64_t chain = 0;
  for (std::size_t axis = 0; axis < program.series.sizes.size(); ++axis)
    chain += std::min(program.series.sizes[axis], program.series.extents[axis]);
  return chain;
}

void fold_boxes(const FoldJob& job) {
  const BoxTiling tiling(job);
  job.share(job.threads, tiling.count, job.work(), [&](Range numbers) {
    BoxSlider slider(job, tiling);
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) slider.find(number);
  });
}

}  // namespace tenfold::cpu
