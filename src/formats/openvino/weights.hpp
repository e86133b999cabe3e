#pragma once

// The .bin file, which holds the elements of an IR's constants.

#include <filesystem>
#include <optional>

#include "formats/openvino/attributes.hpp"
#include "graph/builder.hpp"
#include "io/mapped_file.hpp"

namespace tenfold::openvino {

class Weights {
 public:
  /// `xml` is nothing for a model that came as bytes.
  explicit Weights(std::optional<std::filesystem::path> xml) : xml_(std::move(xml)) {}

  /// The constant at the offset and of the size that `place` gives. If the file is not to be had,
  /// the constant has no elements, so that the model can still be inspected.
  graph::ValueId constant(graph::Builder& b, std::string_view name, const graph::Type& type,
                          const Attributes& place);

 private:
  /// Sets either `file_` or `lack_`, once.
  void open(graph::Module& module);

  std::optional<std::filesystem::path> xml_;
  std::shared_ptr<const io::MappedFile> file_;
  std::optional<Error> lack_;
};

}  // namespace tenfold::openvino
