#include <algorithm>

#include "core/dtype_traits.hpp"
#include "formats/tflite/operators.hpp"
#include "formats/tflite/tflite.hpp"
#include "graph/operator.hpp"

namespace tenfold::tflite {
namespace {

using graph::kOmitted;

constexpr std::uint32_t kSchemaVersion = 3;

/// TensorFlow's exporters put scalars in the place of this custom operator's results, which never
/// are scalars.
constexpr std::string_view kDetectionOperator = "TFLite_Detection_PostProcess";

template <class Item>
Item& at(std::span<Item> items, std::int64_t index, std::string_view what) {
  if (index < 0 || index >= std::ssize(items))
    fail(ErrorCode::bad_file, "it refers to {} {}, but there are only {}", what, index,
         items.size());
  return items[static_cast<std::size_t>(index)];
}

std::optional<Quantization> quantization_of(const Table& tensor,
                                            const graph::ElementType& element) {
  const Table table = tensor.table(TensorSlot::quantization);
  const std::vector<float> scales = table.numbers<float>(QuantizationSlot::scale);
  const std::vector<std::int64_t> zeros = table.numbers<std::int64_t>(QuantizationSlot::zero_point);
  const bool custom = table.flag(QuantizationSlot::details_type);
  // Old converters give every tensor a scale, which is 0 where it means nothing.
  const bool scaled = scales.size() > 1 || (scales.size() == 1 && scales[0] != 0);
  if (!(scaled || custom) || (element.dtype && !is_integer(*element.dtype))) return std::nullopt;
  return Quantization{scaled ? scales[0] : 0, zeros.empty() ? 0 : static_cast<double>(zeros[0]),
                      !custom && scales.size() == 1 && zeros.size() <= 1};
}

/// Empty for a tensor whose elements, if it has any, lie plainly in its buffer.
std::string_view why_unread(const Table& tensor) {
  if (tensor.flag(TensorSlot::is_variable))
    return "is a variable, and Tenfold keeps no state between runs";
  if (tensor.table(TensorSlot::sparsity).present()) return "is sparse, which Tenfold does not read";
  if (tensor.scalar<std::uint32_t>(TensorSlot::external_buffer) != 0)
    return "is in another file, which Tenfold does not read";
  return {};
}

/// The tensors that a list names. An index of -1 leaves one out.
std::vector<std::int64_t> present_in(const Table& table, int slot) {
  std::vector<std::int64_t> indices = table.integers(slot);
  std::erase(indices, -1);
  return indices;
}

std::string lack_of(const Operand& operand) {
  return formatted("nothing gives the tensor {} before it is read", in_quotes(operand.name));
}

class Reader {
 public:
  Reader(std::string_view bytes, graph::Module& module)
      : bytes_(bytes), file_(bytes), module_(module) {}

  void read() {
    const Table model = Table::root_of(file_);
    if (const auto version = model.scalar<std::uint32_t>(ModelSlot::version);
        version != kSchemaVersion) {
      fail(ErrorCode::bad_file, "it has version {} of TFLite's schema; Tenfold reads version {}",
           version, kSchemaVersion);
    }
    module_.origin = {"tflite", "TFLite"};
    buffers_ = model.tables(ModelSlot::buffers);
    for (const Table& code : model.tables(ModelSlot::operator_codes))
      kinds_.push_back(kind_of(code));
    const std::vector<Table> subgraphs = model.tables(ModelSlot::subgraphs);
    if (subgraphs.empty()) fail(ErrorCode::bad_file, "it has no graph");
    module_.functions.resize(subgraphs.size() - 1);
    for (std::size_t i = 0; i < subgraphs.size(); ++i)
      read_graph(subgraphs[i], i == 0 ? module_.main : module_.functions[i - 1]);
  }

 private:
  struct Kind {
    std::string_view name;
    bool builtin;
  };

  Kind kind_of(const Table& code) {
    // Old files have only the first field, and it holds 127 for any code from there on.
    const auto number =
        std::max<std::int32_t>(code.scalar<std::int8_t>(CodeSlot::deprecated_builtin_code),
                               code.scalar<std::int32_t>(CodeSlot::builtin_code));
    if (number < 0 || number >= std::ssize(kOperatorNames))
      return {module_.keep(formatted("operator {}", number)), false};
    const std::string_view name = kOperatorNames[static_cast<std::size_t>(number)];
    return name == "CUSTOM" ? Kind{code.text(CodeSlot::custom_code), false} : Kind{name, true};
  }

  std::string_view bytes_of(const Table& tensor) {
    const auto index = tensor.scalar<std::uint32_t>(TensorSlot::buffer);
    if (index == 0) return {};
    const Table& buffer = at<Table>(buffers_, index, "buffer");
    const auto offset = buffer.scalar<std::uint64_t>(BufferSlot::offset);
    const auto size = buffer.scalar<std::uint64_t>(BufferSlot::size);
    // Writers leave 1 as a placeholder.
    if (offset <= 1) return buffer.bytes(BufferSlot::data);
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
      fail(ErrorCode::bad_file,
           "the file is truncated: it needs {} bytes from offset {}, but there are only {}", size,
           offset, bytes_.size());
    }
    return bytes_.substr(offset, size);
  }

  /// `marks_ranks`: the writer tells an unknown rank from a scalar's.
  Operand read_tensor(graph::Builder& b, const Table& tensor, std::string_view name, bool is_input,
                      bool marks_ranks) {
    const graph::ElementType element =
        element_type_of(tensor.scalar<std::uint8_t>(TensorSlot::type));
    const std::vector<std::int64_t> extents = tensor.integers(TensorSlot::shape);
    const std::vector<std::int64_t> signature = tensor.integers(TensorSlot::shape_signature);
    Operand operand = {name, graph::declared_type(element, extents),
                       quantization_of(tensor, element)};
    const std::string_view data = is_input ? "" : bytes_of(tensor);
    const std::optional<std::int64_t> count = graph::count_of(operand.type);
    const std::string_view unread = why_unread(tensor);
    if (is_input || (data.empty() && unread.empty())) {
      if (!signature.empty()) operand.type = graph::declared_type(element, signature);
      // Without the mark, the runtime takes an input for a scalar. Any other tensor gets its shape
      // from the operator that writes it.
      if (extents.empty() && signature.empty() && (marks_ranks || !is_input) &&
          !tensor.flag(TensorSlot::has_rank))
        operand.type.shape.reset();
    } else if (!unread.empty()) {
      operand.id = b.unreadable(
          name, operand.type,
          Error(ErrorCode::unsupported_op, formatted("the tensor {} {}", in_quotes(name), unread)));
    } else if (const std::optional<DType> stored = element.stored_as()) {
      if (!count || data.size() < static_cast<std::size_t>(*count) * size_of(*stored)) {
        fail(ErrorCode::bad_file, "it is {}, but its buffer has only {} bytes",
             module_.describe(operand.type), data.size());
      }
      operand.id = b.constant(name, operand.type, [start = data.data(), dtype = *stored, extents] {
        return graph::Tensor::borrow(start, dtype, extents);
      });
    } else {
      operand.id = b.constant(name, operand.type, {});
    }
    return operand;
  }

  /// A tensor with no source is a constant without elements, such as an empty list of axes, or
  /// else scratch space that a custom operator fills itself.
  static const Operand& given(graph::Builder& b, Operand& operand) {
    if (operand.id != kOmitted) return operand;
    const graph::Type& type = operand.type;
    const auto extents = type.shape ? graph::numbers_of(*type.shape) : std::nullopt;
    if (type.element.dtype && extents && element_count(*extents) == 0) {
      operand.id =
          b.constant(operand.name, type,
                     graph::data_of(graph::Tensor::allocate(*type.element.dtype, *extents)));
    } else {
      operand.id =
          b.unreadable(operand.name, type, Error(ErrorCode::unsupported_op, lack_of(operand)));
    }
    return operand;
  }

  /// A built-in operator may write neither a constant nor its own input. A custom one may.
  void check_writable(const Operand& result, const Operation& operation) const {
    if (result.id == kOmitted) return;
    const bool is_read = std::ranges::count(operation.inputs, &result) > 0;
    if (is_read && module_.unreadable.contains(result.id))
      fail(ErrorCode::bad_file, "{}", lack_of(result));
    if (is_read || module_.values[result.id].stored)
      fail(ErrorCode::bad_file, "it gives the tensor {}, which already has a value",
           in_quotes(result.name));
  }

  void read_operator(graph::Builder& b, const Table& table, std::span<Operand> operands,
                     std::size_t place) {
    Operation operation = {.name = {}, .table = table, .inputs = {}, .outputs = {}};
    graph::Layer layer = {};
    std::vector<Operand*> results;
    const Kind kind = graph::with_context(
        [&] { return formatted("operator {}", place); },
        [&] {
          const Kind own = at<Kind>(kinds_, table.scalar<std::uint32_t>(OperatorSlot::opcode_index),
                                    "operator code");
          for (const std::int64_t index : table.integers(OperatorSlot::inputs)) {
            const Operand* operand = operation.inputs.emplace_back(
                index == -1 ? nullptr : &given(b, at(operands, index, "tensor")));
            layer.inputs.push_back(operand == nullptr ? kOmitted : operand->id);
          }
          for (const std::int64_t index : present_in(table, OperatorSlot::outputs)) {
            const Operand* result = operation.outputs.emplace_back(
                results.emplace_back(&at(operands, index, "tensor")));
            layer.outputs.push_back({result->name, result->type});
            if (own.builtin) check_writable(*result, operation);
          }
          return own;
        });
    for (graph::Layer::Output& output : layer.outputs) {
      std::optional<graph::Shape>& shape = output.declared.shape;
      if (kind.name == kDetectionOperator && shape && shape->empty()) shape.reset();
    }
    layer.spelling = operation.name = kind.name;
    layer.name = results.empty() || results[0]->name.empty()
                     ? module_.keep(formatted("operator {}", place))
                     : results[0]->name;
    const graph::Builder::Values ids = b.layer(std::move(layer), [&] {
      return kind.builtin ? translate(b, operation) : graph::Builder::Values();
    });
    for (std::size_t i = 0; i < ids.size(); ++i) results[i]->id = ids[i];
  }

  void read_graph(const Table& subgraph, graph::Graph& graph) {
    graph::Builder b(module_, graph);
    graph.label = subgraph.text(SubgraphSlot::name);
    const std::vector<Table> tensors = subgraph.tables(SubgraphSlot::tensors);
    const std::vector<std::int64_t> inputs = present_in(subgraph, SubgraphSlot::inputs);
    std::vector<char> is_input(tensors.size());
    for (const std::int64_t index : inputs) at<char>(is_input, index, "tensor") = 1;
    const bool marks_ranks = std::ranges::any_of(
        tensors, [](const Table& tensor) { return tensor.flag(TensorSlot::has_rank); });
    std::vector<Operand> operands;
    for (const Table& tensor : tensors) {
      const std::string_view name = tensor.text(TensorSlot::name);
      operands.push_back(graph::with_context(
          [&] { return "tensor " + in_quotes(name); },
          [&] {
            return read_tensor(b, tensor, name, is_input[operands.size()] != 0, marks_ranks);
          }));
    }
    for (const std::int64_t index : inputs) {
      auto& input = at<Operand>(operands, index, "tensor");
      input.id = b.input(input.name, input.type);
    }
    std::size_t place = 0;
    for (const Table& table : subgraph.tables(SubgraphSlot::operators))
      read_operator(b, table, operands, place++);
    for (const std::int64_t index : present_in(subgraph, SubgraphSlot::outputs)) {
      const Operand& output = given(b, at<Operand>(operands, index, "tensor"));
      b.output(output.id, output.name);
    }
    b.finish();
  }

  std::string_view bytes_;
  File file_;
  graph::Module& module_;
  std::vector<Table> buffers_;
  std::vector<Kind> kinds_;
};

}  // namespace

bool is_marked(std::string_view bytes) { return bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3"; }

void read(std::string_view bytes, graph::Module& module) {
  if (!is_marked(bytes))
    fail(ErrorCode::bad_file, "it is not a TFLite model: it lacks the identifier TFL3");
  Reader(bytes, module).read();
}

}  // namespace tenfold::tflite
