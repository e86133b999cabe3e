#include "formats/onnx/attributes.hpp"

#include <bit>
#include <protozero/pbf_writer.hpp>

#include "formats/onnx/schema.hpp"

namespace tenfold::onnx {
namespace {

double real_in(std::string_view message) {
  float last = 0;
  for (Fields field(message); field.next(AttributeField::f);) {
    last = std::bit_cast<float>(static_cast<std::uint32_t>(field.bits(sizeof(float))));
  }
  return last;
}

/// The first IR version has no type field. A writer of proto3 has no value field for a zero.
std::int64_t type_of(std::string_view message) {
  std::int64_t type = 0;
  for (Fields field(message); field.next();) {
    if (field.tag() == AttributeField::type) return field.integer();
    if (field.tag() == AttributeField::f) type = AttributeType::real;
    if (field.tag() == AttributeField::i) type = AttributeType::integer;
    if (field.tag() == AttributeField::s) type = AttributeType::text;
    if (field.tag() == AttributeField::floats) type = AttributeType::reals;
    if (field.tag() == AttributeField::ints) type = AttributeType::integers;
  }
  return type;
}

StoredTensor scalar_of(const graph::Tensor& tensor) {
  return {{}, {tensor.dtype, graph::Shape()}, graph::data_of(tensor.merged())};
}

StoredTensor vector_in(const Repeated& field, DType dtype) {
  const auto count = static_cast<std::int64_t>(field.count());
  return {{}, {dtype, graph::Shape{count}}, data_in(field, dtype, {count})};
}

}  // namespace

std::optional<graph::Attribute> read_attribute(std::string_view message) {
  const std::string_view name = bytes_in(message, AttributeField::name);
  switch (type_of(message)) {
    case AttributeType::real:
      return {{name, real_in(message)}};
    case AttributeType::integer:
      return {{name, integer_in(message, AttributeField::i)}};
    case AttributeType::text:
      return {{name, bytes_in(message, AttributeField::s)}};
    case AttributeType::integers:
      return {{name, Repeated{message, AttributeField::ints}.integers()}};
    case AttributeType::reals: {
      const Repeated field = {message, AttributeField::floats, sizeof(float)};
      std::vector<float> reals(field.count());
      field.decode(sizeof(float), std::as_writable_bytes(std::span(reals)));
      return {{name, std::vector<double>(reals.begin(), reals.end())}};
    }
    default:
      return std::nullopt;
  }
}

StoredTensor read_constant(std::string_view message, ExternalData& external) {
  const std::string_view name = bytes_in(message, AttributeField::name);
  if (name == "value") return read_tensor(bytes_in(message, AttributeField::t), external);
  if (name == "sparse_value")
    return read_sparse_tensor(bytes_in(message, AttributeField::sparse_tensor), external);
  if (name == "value_float")
    return scalar_of(graph::Tensor::scalar(real_in(message), DType::float32));
  if (name == "value_int")
    return scalar_of(graph::Tensor::integers(std::array{integer_in(message, AttributeField::i)}));
  if (name == "value_floats")
    return vector_in({message, AttributeField::floats, sizeof(float)}, DType::float32);
  if (name == "value_ints") return vector_in({message, AttributeField::ints}, DType::int64);
  return {{}, {graph::ElementType(name.starts_with("value_string") ? "string" : "unrecognised")}};
}

void check_tensors(std::string_view message, ExternalData& external) {
  for (Fields field(message); field.next();) {
    if (field.tag() == AttributeField::t || field.tag() == AttributeField::tensors)
      read_tensor(field.bytes(), external);
    if (field.tag() == AttributeField::sparse_tensor ||
        field.tag() == AttributeField::sparse_tensors) {
      read_sparse_tensor(field.bytes(), external);
    }
  }
}

std::string write_attribute(const graph::Attribute& attribute) {
  std::string message;
  protozero::pbf_writer writer(message);
  writer.add_string(AttributeField::name, attribute.name.data(), attribute.name.size());
  std::int64_t type = AttributeType::integer;
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value)) {
    writer.add_int64(AttributeField::i, *integer);
  } else if (const auto* element = std::get_if<graph::ElementType>(&attribute.value)) {
    writer.add_int64(AttributeField::i, element->dtype ? code_of(*element->dtype) : 0);
  } else if (const auto* real = std::get_if<double>(&attribute.value)) {
    type = AttributeType::real;
    writer.add_float(AttributeField::f, static_cast<float>(*real));
  } else if (const auto* text = std::get_if<std::string_view>(&attribute.value)) {
    type = AttributeType::text;
    writer.add_string(AttributeField::s, text->data(), text->size());
  } else if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&attribute.value)) {
    type = AttributeType::integers;
    for (const std::int64_t item : *integers) writer.add_int64(AttributeField::ints, item);
  } else {
    type = AttributeType::reals;
    for (const double item : std::get<std::vector<double>>(attribute.value)) {
      writer.add_float(AttributeField::floats, static_cast<float>(item));
    }
  }
  writer.add_int64(AttributeField::type, type);
  return message;
}

std::string write_attribute(std::string_view name, const graph::Tensor& tensor) {
  std::string message;
  protozero::pbf_writer writer(message);
  writer.add_string(AttributeField::name, name.data(), name.size());
  writer.add_message(AttributeField::t, write_tensor(tensor));
  writer.add_int64(AttributeField::type, AttributeType::tensor);
  return message;
}

}  // namespace tenfold::onnx
