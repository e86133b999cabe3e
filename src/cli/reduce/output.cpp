#include "cli/reduce/output.hpp"

#include <bit>
#include <cstring>

#include "cli/print.hpp"
#include "core/fail.hpp"
#include "io/reading.hpp"

namespace tenfold::cli {
namespace {

std::vector<std::byte> room_to_print(std::size_t bytes) {
  try {
    return std::vector<std::byte>(bytes);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory,
         "out of memory for a result of {} bytes; with -o, it goes straight to a file", bytes);
  }
}

MutableView part_in(const MutableView& output, const Axes& axes, plan::Slab slab) {
  const std::size_t rank = slab.shape.size();
  const std::uint32_t reduced = axes.mask(rank);
  MutableView view = {output.data, output.dtype};
  for (std::size_t axis = 0, own = 0; axis < rank; ++axis) {
    const bool is_reduced = (reduced >> axis & 1U) != 0;
    const bool is_dropped = is_reduced && output.shape.size() < rank;
    view.shape.push_back(is_dropped ? 1 : output.shape[own]);
    view.strides.push_back(is_dropped ? 0 : output.strides[own++]);
    if (!is_reduced) continue;
    slab.first[axis] = 0;
    slab.shape[axis] = view.shape[axis];
  }
  return slab.of(view, view.shape);
}

}  // namespace

Output::Output(DType dtype, const Dims& shape, bool fortran_order, const std::string* path)
    : stored_{dtype == DType::bfloat16 ? DType::float32 : dtype, shape, fortran_order} {
  static_assert(std::endian::native == std::endian::little);
  const std::size_t offset = dtype == DType::bfloat16 ? 2 : 0;
  std::byte* data = nullptr;
  if (path == nullptr) {
    memory_ = room_to_print(stored_.data_bytes() + offset);
    data = memory_.data();
  } else {
    const std::string header = npy::header_of(stored_);
    data = file_.emplace(*path).map(header.size() + stored_.data_bytes()).data();
    std::memcpy(data, header.data(), header.size());
    data += header.size();
  }
  view_ = {data + offset, dtype, shape, stored_.strides()};
}

void Output::deliver(std::string_view label) {
  if (file_) return file_->commit();
  if (!label.empty()) print_text(formatted("{}: ", label));
  print({memory_.data(), stored_.dtype, stored_.shape, stored_.strides()});
}

void Outputs::add(const ResultInfo& info, bool fortran_order, List<std::string_view> labels) {
  for (std::size_t i = 0; i < info.dtypes.size(); ++i) {
    outputs_.emplace_back(info.dtypes[i], info.shape, fortran_order,
                          paths_.empty() ? nullptr : &paths_[outputs_.size()]);
    labels_.push_back(labels[i]);
  }
}

std::vector<MutableView> Outputs::in(const plan::Slab& slab, const Axes& axes,
                                     std::size_t leading) const {
  std::vector<MutableView> parts;
  for (const Output& output : outputs_) {
    const MutableView& all = output.view();
    const MutableView part = part_in({all.data, all.dtype, std::span(all.shape).subspan(leading),
                                      std::span(all.strides).subspan(leading)},
                                     axes, slab);
    MutableView& own =
        parts.emplace_back(MutableView{part.data, all.dtype, std::span(all.shape).first(leading),
                                       std::span(all.strides).first(leading)});
    for (std::size_t axis = 0; axis < part.shape.size(); ++axis) {
      own.shape.push_back(part.shape[axis]);
      own.strides.push_back(part.strides[axis]);
    }
  }
  return parts;
}

void Outputs::deliver() {
  io::Reading::check();
  for (Output& output : outputs_) output.finish();
  for (std::size_t i = 0; Output & output : outputs_) output.deliver(labels_[i++]);
}

}  // namespace tenfold::cli
