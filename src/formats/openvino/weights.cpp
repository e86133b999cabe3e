#include "formats/openvino/weights.hpp"

#include "core/dtype_traits.hpp"
#include "io/file_loader.hpp"

namespace tenfold::openvino {

namespace fs = std::filesystem;

void Weights::open(graph::Module& module) {
  if (file_ || lack_) return;
  if (!xml_) {
    lack_.emplace(ErrorCode::bad_file,
                  "its constants are in the .bin file, so the model must be loaded from a path");
    return;
  }
  const fs::path bin = fs::path(*xml_).replace_extension(".bin");
  if (!fs::exists(bin)) {
    lack_.emplace(ErrorCode::io,
                  formatted("its constants are in {}, which is missing", printable(bin.string())));
    return;
  }
  file_ = io::FileLoader().load(bin);
  module.storage.push_back(file_);
  if (io::is_git_lfs_pointer(file_->text()))
    lack_.emplace(ErrorCode::bad_file,
                  formatted("{} {}", printable(bin.string()), io::kGitLfsAdvice));
}

graph::ValueId Weights::constant(graph::Builder& b, std::string_view name, const graph::Type& type,
                                 const Attributes& place) {
  const auto extents = type.shape ? graph::numbers_of(*type.shape) : std::nullopt;
  if (!extents || !type.element.known())
    fail(ErrorCode::bad_file, "a constant must have a known type and shape");
  const std::optional<DType> dtype = type.element.stored_as();
  const std::int64_t count = element_count(*extents);
  if (dtype && count == 0)
    return b.constant(name, type, graph::data_of(graph::Tensor::allocate(*dtype, *extents)));

  const std::int64_t offset = place.integer("offset");
  const std::int64_t size = place.integer("size");
  if (dtype) {
    // OpenVINO passes over spare bytes. Where the type is only that of a port, they may as well
    // mean that the elements have a wider one.
    const std::int64_t needed = count * static_cast<std::int64_t>(size_of(*dtype));
    if (size < needed || (size > needed && !place.has("element_type")))
      fail(ErrorCode::bad_file, "it is {}, but has {} bytes", b.module().describe(type), size);
  }
  open(b.module());
  if (lack_) return b.unreadable(name, type, *lack_);
  const std::string_view file = file_->text();
  if (offset < 0 || size < 0 || size > std::ssize(file) - offset) {
    fail(ErrorCode::bad_file,
         "it needs {} bytes from offset {} of the .bin file, which has only {}", size, offset,
         file.size());
  }
  if (!dtype) return b.constant(name, type, {});
  return b.constant(name, type, [start = file.data() + offset, dtype = *dtype, shape = *extents] {
    return graph::Tensor::borrow(start, dtype, shape);
  });
}

}  // namespace tenfold::openvino
