#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "formats/npy/npy.hpp"
#include "io/new_file.hpp"
#include "plan/slabs.hpp"
#include "tenfold/axes.hpp"
#include "tenfold/results.hpp"

namespace tenfold::cli {

/// One result, in a file or in memory. A bfloat16 becomes the high half of a zeroed float32.
class Output {
 public:
  Output(DType dtype, const Dims& shape, bool fortran_order, const std::string* path);

  [[nodiscard]] const MutableView& view() const { return view_; }

  void finish() {
    if (file_) file_->finish();
  }
  /// A label that is not empty is printed first.
  void deliver(std::string_view label);

 private:
  npy::Layout stored_;
  std::optional<io::NewFile> file_;
  std::vector<std::byte> memory_;
  MutableView view_;
};

/// The results of one command. They are printed if there are no paths.
class Outputs {
 public:
  explicit Outputs(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  /// `labels` has at least one for each result. The paths are taken in turn.
  void add(const ResultInfo& info, bool fortran_order, List<std::string_view> labels);

  /// The part of each that belongs to a slab of the input. After any `leading` axes of its own, it
  /// has all the slab's axes, and is whole along the reduced ones.
  [[nodiscard]] std::vector<MutableView> in(const plan::Slab& slab, const Axes& axes,
                                            std::size_t leading = 0) const;

  [[nodiscard]] const MutableView& last() const { return outputs_.back().view(); }

  /// No file is replaced until all are written.
  void deliver();

 private:
  std::vector<std::string> paths_;
  std::list<Output> outputs_;
  std::vector<std::string_view> labels_;
};

}  // namespace tenfold::cli
