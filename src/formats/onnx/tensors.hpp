#pragma once

// TensorProto and TypeProto.

#include "formats/onnx/external_data.hpp"
#include "formats/onnx/wire.hpp"
#include "graph/graph.hpp"

namespace tenfold::onnx {

graph::ElementType element_type_of(std::int64_t code);
/// The first opset of Cast spells a type as its enumerator, such as "FLOAT".
graph::ElementType element_type_named(std::string_view enumerator);
std::int64_t code_of(DType dtype);

/// Unknown for the names that exporters give to extents which have nothing to do with each other.
graph::Dim symbol_named(std::string_view name, graph::Symbols& symbols);

struct StoredTensor {
  std::string_view name;
  graph::Type type;
  /// Empty for elements that Tenfold does not read.
  graph::Data data = {};
};

/// Checks that the elements are all there, but leaves them where they are.
StoredTensor read_tensor(std::string_view message, ExternalData& external);
StoredTensor read_sparse_tensor(std::string_view message, ExternalData& external);
/// Elements in a repeated field, whose count the caller has checked.
graph::Data data_in(const Repeated& field, DType dtype, std::vector<std::int64_t> shape);

graph::Type read_type(std::string_view message, graph::Symbols& symbols);

std::string write_tensor(const graph::Tensor& tensor);

}  // namespace tenfold::onnx
