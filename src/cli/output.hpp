#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/npy/npy.hpp"
#include "io/new_file.hpp"
#include "plan/slabs.hpp"
#include "tenfold/axes.hpp"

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

/// The part of an output that belongs to a slab of the input. It has all the slab's axes, and is
/// whole along the reduced ones.
MutableView part_in(const MutableView& output, const Axes& axes, plan::Slab slab);

}  // namespace tenfold::cli
