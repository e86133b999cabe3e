#pragma once

// The field numbers of onnx.proto that Tenfold reads or writes.

#include <cstdint>
#include <string_view>

namespace tenfold::onnx {

// clang-format off
struct ModelField { enum : std::uint8_t { ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, training_info = 20, functions = 25 }; };
struct OpsetField { enum : std::uint8_t { domain = 1, version = 2 }; };
struct TrainingField { enum : std::uint8_t { initialization = 1, algorithm = 2 }; };
struct FunctionField { enum : std::uint8_t { name = 1, input = 4, output = 5, node = 7, opset_import = 9, attribute_proto = 11, value_info = 12 }; };
struct GraphField { enum : std::uint8_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13, quantization_annotation = 14, sparse_initializer = 15 }; };
struct AnnotationField { enum : std::uint8_t { tensor_name = 1, parameter_names = 2 }; };
struct EntryField { enum : std::uint8_t { key = 1, value = 2 }; };
struct NodeField { enum : std::uint8_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8, device_configurations = 10 }; };
struct AttributeField { enum : std::uint8_t { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, tensors = 10, graphs = 11, type = 20, ref_attr_name = 21, sparse_tensor = 22, sparse_tensors = 23 }; };
struct AttributeType { enum : std::uint8_t { real = 1, integer = 2, text = 3, tensor = 4, reals = 6, integers = 7 }; };
struct TensorField { enum : std::uint8_t { dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, int64_data = 7, name = 8, raw_data = 9, double_data = 10, uint64_data = 11, external_data = 13, data_location = 14 }; };
struct SparseTensorField { enum : std::uint8_t { values = 1, indices = 2, dims = 3 }; };
struct ValueInfoField { enum : std::uint8_t { name = 1, type = 2 }; };
struct TypeField { enum : std::uint8_t { tensor = 1, sequence = 4, map = 5, opaque = 7, sparse_tensor = 8, optional = 9 }; };
struct TensorTypeField { enum : std::uint8_t { elem_type = 1, shape = 2 }; };
struct ShapeField { enum : std::uint8_t { dim = 1 }; };
struct DimensionField { enum : std::uint8_t { value = 1, param = 2 }; };
// clang-format on

inline bool is_default_domain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

/// From this IR version on, an initializer need not be an input, so one that is can be overridden.
inline constexpr std::int64_t kSeparateInitializersIr = 4;

/// Protobuf's limit on one message.
inline constexpr std::uint64_t kMaxFileBytes = (std::uint64_t{1} << 31U) - 1;

}  // namespace tenfold::onnx
