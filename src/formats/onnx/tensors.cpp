#include "formats/onnx/tensors.hpp"

#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>

#include "core/fail.hpp"
#include "formats/onnx/schema.hpp"
#include "graph/elements.hpp"
#include "graph/operator.hpp"

namespace tenfold::onnx {
namespace {

using graph::ElementType;
using graph::Tensor;

struct ElementRow {
  std::string_view enumerator;
  /// A dtype, or the name that users see.
  std::variant<DType, std::string_view> meaning;
};

/// By code.
constexpr auto kElementTypes = std::to_array<ElementRow>({
    {"", ""},
    {"FLOAT", DType::float32},
    {"UINT8", DType::uint8},
    {"INT8", DType::int8},
    {"UINT16", DType::uint16},
    {"INT16", DType::int16},
    {"INT32", DType::int32},
    {"INT64", DType::int64},
    {"STRING", "string"},
    {"BOOL", DType::boolean},
    {"FLOAT16", DType::float16},
    {"DOUBLE", DType::float64},
    {"UINT32", DType::uint32},
    {"UINT64", DType::uint64},
    {"", "complex64"},
    {"", "complex128"},
    {"", DType::bfloat16},
    {"", "float8e4m3fn"},
    {"", "float8e4m3fnuz"},
    {"", "float8e5m2"},
    {"", "float8e5m2fnuz"},
    {"", "uint4"},
    {"", "int4"},
    {"", "float4e2m1"},
    {"", "float8e8m0"},
    {"", "uint2"},
    {"", "int2"},
    {"", "float6e2m3"},
    {"", "float6e3m2"},
});

constexpr std::int64_t kExternal = 1;

void check_rank(std::size_t rank) {
  if (rank > max_rank)
    fail(ErrorCode::limit_exceeded, "its rank is {}; the limit is {}", rank, max_rank);
}

std::vector<std::int64_t> read_dims(std::string_view message, std::uint32_t tag) {
  const Repeated field = {message, tag};
  check_rank(field.count());
  std::vector<std::int64_t> dims = field.integers();
  element_count(dims);
  return dims;
}

Repeated typed_field(std::string_view message, DType dtype) {
  if (dtype == DType::float32) return {message, TensorField::float_data, 4};
  if (dtype == DType::float64) return {message, TensorField::double_data, 8};
  if (dtype == DType::int64) return {message, TensorField::int64_data};
  if (dtype == DType::uint32 || dtype == DType::uint64) return {message, TensorField::uint64_data};
  return {message, TensorField::int32_data};
}

graph::Data in_place(std::string_view bytes, DType dtype, std::vector<std::int64_t> shape) {
  return [bytes, dtype, shape = std::move(shape)] {
    return Tensor::borrow(bytes.data(), dtype, shape);
  };
}

StoredTensor read_named(std::string_view message, std::string_view name, ExternalData& external) {
  std::int64_t code = 0;
  bool is_external = false;
  bool segmented = false;
  std::optional<std::string_view> raw;
  for (Fields field(message); field.next();) {
    if (field.tag() == TensorField::data_type) code = field.integer();
    if (field.tag() == TensorField::data_location) is_external = field.integer() == kExternal;
    if (field.tag() == TensorField::segment) segmented = true;
    if (field.tag() == TensorField::raw_data) raw = field.bytes();
  }
  std::vector<std::int64_t> dims = read_dims(message, TensorField::dims);
  StoredTensor tensor = {name, {element_type_of(code), graph::Shape(dims.begin(), dims.end())}};
  const std::optional<DType> stored = tensor.type.element.stored_as();
  if (!stored || segmented) {
    if (is_external) external.bytes_of(message, std::nullopt);
    return tensor;
  }
  const DType dtype = *stored;
  const std::size_t needed = Tensor::borrow(nullptr, dtype, dims).bytes();
  if (is_external) raw = external.bytes_of(message, needed);
  const Repeated typed = typed_field(message, dtype);
  const bool is_raw = raw && (!raw->empty() || needed == 0);
  const std::size_t present = is_raw ? raw->size() : typed.count() * size_of(dtype);
  if (present != needed) {
    fail(ErrorCode::bad_file, "{} {} takes {} bytes, but it has {}", name_of(dtype),
         to_string(dims), needed, present);
  }
  if (is_raw) {
    tensor.data = in_place(*raw, dtype, std::move(dims));
  } else {
    tensor.data = data_in(typed, dtype, std::move(dims));
  }
  return tensor;
}

graph::Dim read_dimension(std::string_view message, graph::Symbols& symbols) {
  graph::Dim dim;
  for (Fields field(message); field.next();) {
    if (field.tag() == DimensionField::value)
      dim = field.integer() < 0 ? graph::Dim() : field.integer();
    if (field.tag() == DimensionField::param) dim = symbol_named(field.bytes(), symbols);
  }
  return dim;
}

graph::Type read_tensor_type(std::string_view message, graph::Symbols& symbols) {
  graph::Type type = {element_type_of(integer_in(message, TensorTypeField::elem_type))};
  for (Fields field(message); field.next(TensorTypeField::shape);) {
    std::size_t rank = 0;
    for (Fields dim(field.bytes()); dim.next(ShapeField::dim);) ++rank;
    check_rank(rank);
    graph::Shape& shape = type.shape.emplace();
    Dims known;
    for (Fields dim(field.bytes()); dim.next(ShapeField::dim);) {
      shape.push_back(read_dimension(dim.bytes(), symbols));
      if (shape.back().known()) known.push_back(shape.back().number());
    }
    element_count(known);
    dense_strides(known, type.element.dtype.value_or(DType::uint8));
  }
  return type;
}

}  // namespace

ElementType element_type_of(std::int64_t code) {
  if (code < 0 || code >= std::ssize(kElementTypes)) return ElementType("unrecognised");
  return std::visit([](auto meaning) { return ElementType(meaning); },
                    kElementTypes[static_cast<std::size_t>(code)].meaning);
}

ElementType element_type_named(std::string_view enumerator) {
  return element_type_of(std::ranges::find(kElementTypes, enumerator, &ElementRow::enumerator) -
                         kElementTypes.begin());
}

std::int64_t code_of(DType dtype) {
  return std::ranges::find(kElementTypes, decltype(ElementRow::meaning)(dtype),
                           &ElementRow::meaning) -
         kElementTypes.begin();
}

graph::Dim symbol_named(std::string_view name, graph::Symbols& symbols) {
  return name.empty() || name == "?" || name == "-1" || name == "None" ? graph::Dim()
                                                                       : symbols.named(name);
}

graph::Data data_in(const Repeated& field, DType dtype, std::vector<std::int64_t> shape) {
  // Floats that are packed in one run are already an array.
  Fields first(field.message);
  if (field.width > 0 && first.next(field.tag) && first.is_delimited() &&
      first.bytes().size() == Tensor::borrow(nullptr, dtype, shape).bytes()) {
    return in_place(first.bytes(), dtype, std::move(shape));
  }
  const bool is_list = element_count(shape) <= graph::kMaxListLength;
  graph::Data decode = [field, dtype, shape = std::move(shape)] {
    Tensor tensor = Tensor::allocate(dtype, shape);
    field.decode(size_of(dtype), {tensor.to_fill(), tensor.bytes()});
    return tensor;
  };
  // Inference reads a list once for each node that uses it.
  return is_list ? graph::data_of(decode()) : decode;
}

StoredTensor read_tensor(std::string_view message, ExternalData& external) {
  const std::string_view name = bytes_in(message, TensorField::name);
  return graph::with_context(
      [&] { return name.empty() ? "its tensor" : "tensor " + in_quotes(name); },
      [&] { return read_named(message, name, external); });
}

StoredTensor read_sparse_tensor(std::string_view message, ExternalData& external) {
  read_tensor(bytes_in(message, SparseTensorField::indices), external);
  const StoredTensor values = read_tensor(bytes_in(message, SparseTensorField::values), external);
  const std::vector<std::int64_t> dims = read_dims(message, SparseTensorField::dims);
  return {values.name, {values.type.element, graph::Shape(dims.begin(), dims.end())}};
}

graph::Type read_type(std::string_view message, graph::Symbols& symbols) {
  graph::Type type;
  for (Fields field(message); field.next();) {
    if (field.tag() == TypeField::tensor) type = read_tensor_type(field.bytes(), symbols);
    if (field.tag() == TypeField::sequence) type = {ElementType("sequence")};
    if (field.tag() == TypeField::map) type = {ElementType("map")};
    if (field.tag() == TypeField::opaque) type = {ElementType("opaque")};
    if (field.tag() == TypeField::sparse_tensor) type = {ElementType("sparse_tensor")};
    if (field.tag() == TypeField::optional) type = {ElementType("optional")};
  }
  return type;
}

std::string write_tensor(const Tensor& tensor) {
  std::string elements(tensor.bytes(), '\0');
  graph::ElementReader(tensor).copy(0, tensor.count(),
                                    reinterpret_cast<std::byte*>(elements.data()));
  std::string message;
  protozero::pbf_writer writer(message);
  for (const std::int64_t extent : tensor.shape) writer.add_int64(TensorField::dims, extent);
  writer.add_int64(TensorField::data_type, code_of(tensor.dtype));
  writer.add_bytes(TensorField::raw_data, elements);
  return message;
}

}  // namespace tenfold::onnx
