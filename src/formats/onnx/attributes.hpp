#pragma once

// AttributeProto.

#include <optional>

#include "formats/onnx/tensors.hpp"

namespace tenfold::onnx {

/// Nothing for a kind that no op of the graph has, such as a list of strings.
std::optional<graph::Attribute> read_attribute(std::string_view message);

/// The value of a Constant node, in any of its spellings.
StoredTensor read_constant(std::string_view message, ExternalData& external);

/// Checks the tensors in an attribute, and so finds their external data.
void check_tensors(std::string_view message, ExternalData& external);

std::string write_attribute(const graph::Attribute& attribute);
std::string write_attribute(std::string_view name, const graph::Tensor& tensor);

}  // namespace tenfold::onnx
