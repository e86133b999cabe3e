#include <algorithm>
#include <map>
#include <set>

#include "formats/caffe/caffe.hpp"
#include "formats/caffe/layers.hpp"
#include "formats/caffe/state.hpp"

namespace tenfold::caffe {
namespace {

using graph::Builder;
using graph::ValueId;

/// The old `layers` blocks have an enumerator for a type. By its number.
constexpr auto kOldTypes = std::to_array<std::string_view>({
    "None",
    "Accuracy",
    "BNLL",
    "Concat",
    "Convolution",
    "Data",
    "Dropout",
    "EuclideanLoss",
    "Flatten",
    "HDF5Data",
    "HDF5Output",
    "Im2col",
    "ImageData",
    "InfogainLoss",
    "InnerProduct",
    "LRN",
    "MultinomialLogisticLoss",
    "Pooling",
    "ReLU",
    "Sigmoid",
    "Softmax",
    "SoftmaxLoss",
    "Split",
    "TanH",
    "WindowData",
    "Eltwise",
    "Power",
    "SigmoidCrossEntropyLoss",
    "HingeLoss",
    "MemoryData",
    "ArgMax",
    "Threshold",
    "DummyData",
    "Slice",
    "MVN",
    "AbsVal",
    "Silence",
    "ContrastiveLoss",
    "Exp",
    "Deconvolution",
});

std::string_view old_type_of(const Field& field) {
  std::string name = lower_case(field.value);
  std::erase(name, '_');
  const auto* named = std::ranges::find(kOldTypes, name, &lower_case);
  if (named != kOldTypes.end()) return *named;
  const std::int64_t number =
      name.find_first_not_of("0123456789") == std::string::npos ? field.integer() : -1;
  if (number >= 0 && number < std::ssize(kOldTypes))
    return kOldTypes[static_cast<std::size_t>(number)];
  if (field.kind != Field::Kind::word)
    field.place.fail(formatted("{} is no type of an old 'layers' block; newer types need 'layer'",
                               in_quotes(field.value)));
  // It is a fork's.
  return field.value;
}

graph::Type type_of(const std::vector<std::int64_t>& extents, const Place& place) {
  if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; }))
    place.fail("an extent is negative");
  return graph::with_context([&] { return place.text(); },
                             [&] { return graph::declared_type(DType::float32, extents); });
}

graph::Type type_of(const Field& shape) {
  shape.allow({"dim"});
  return type_of(shape.integers("dim"), shape.place);
}

/// The first field that is a fork's, or null. Throws for one that is only misspelled.
const Field* foreign_in(const Known& known) {
  const Field* foreign = known.foreign();
  if (foreign != nullptr) known.check_spelling();
  return foreign;
}

class Reader {
 public:
  Reader(graph::Module& module, State state) : b_(module, module.main), state_(std::move(state)) {}

  void read(const Known& network) {
    foreign_ = foreign_in(network);
    read_old_inputs(network.message);
    for (const Field* layer : state_.layers_of(network.message)) read_layer(*layer);
    if (blobs_.empty()) fail(ErrorCode::bad_file, "it has no layer");
    // The outputs are the blobs that nothing reads.
    for (const ValueId id : unread_) b_.output(id, b_.module().values[id].name);
    b_.finish();
  }

 private:
  void define(const Field& top, ValueId id, bool in_place = false) {
    if (!blobs_.insert_or_assign(top.text(), id).second && !in_place) {
      top.place.fail(
          formatted("the blob {} already exists; only a layer that reads it at the same position "
                    "may write it in place",
                    in_quotes(top.text())));
    }
    unread_.insert(id);
  }

  void add_input(const Field& name, const graph::Type& type) {
    define(name, b_.input(name.text(), type));
  }

  void read_old_inputs(const Field& network) {
    const std::vector<const Field*> names = network.all("input");
    const std::vector<const Field*> shapes = network.all("input_shape");
    const std::vector<std::int64_t> extents = network.integers("input_dim");
    // The forks for video give five.
    const std::size_t rank = extents.size() == 5 * names.size() ? 5 : 4;
    if (!(extents.empty() && (shapes.empty() || shapes.size() == names.size())) &&
        !(shapes.empty() && extents.size() == rank * names.size())) {
      network.all(shapes.empty() ? "input_dim" : "input_shape")[0]->place.fail(
          "each input needs either one input_shape or four input_dim");
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      graph::Type type = {DType::float32};
      if (!shapes.empty()) type = type_of(*shapes[i]);
      if (!extents.empty())
        type = type_of({&extents[rank * i], &extents[rank * i] + rank}, names[i]->place);
      add_input(*names[i], type);
    }
  }

  void read_inputs(const Operation& operation, const std::vector<const Field*>& tops) {
    for (const Known& known :
         {known_in_layer(operation.layer), known_in_parameters(operation.type, operation.layer)}) {
      if (const Field* foreign = foreign_in(known)) foreign_ = foreign;
    }
    const std::vector<const Field*> shapes = operation.parameters().all("shape");
    if (shapes.size() > 1 && shapes.size() != tops.size())
      shapes[0]->place.fail("give one shape for all tops, or one for each");
    for (std::size_t i = 0; i < tops.size(); ++i)
      add_input(*tops[i], shapes.empty() ? graph::Type{DType::float32}
                                         : type_of(*shapes[shapes.size() == 1 ? 0 : i]));
  }

  /// A layer with a fork's field is reported as Caffe would read it, but is not run. If the field
  /// is among the layer's own parameters, even the shapes of its tops are in doubt.
  void refuse_if_foreign(const Operation& operation, Builder::Values& tops) {
    const Field* of_layer = foreign_in(known_in_layer(operation.layer));
    const Field* parameter = foreign_in(known_in_parameters(operation.type, operation.layer));
    const Field* foreign = parameter != nullptr  ? parameter
                           : of_layer != nullptr ? of_layer
                                                 : foreign_;
    if (foreign == nullptr) return;
    const std::string_view refusal = b_.module().keep(formatted(
        "{}: BVLC's Caffe has no field {}, so Tenfold cannot tell what it does to the result",
        foreign->place.text(), in_quotes(foreign->name)));
    for (ValueId& top : tops) {
      top = b_.add(
          {.type = parameter == nullptr ? "Identity" : "", .inputs = {top}, .refusal = refusal},
          1)[0];
    }
  }

  void read_layer(const Field& field) {
    // The oldest files have all but the blobs in an inner block, and types such as "conv".
    const bool is_oldest = field.name == "layers" && field.has("layer");
    const Field& head = is_oldest ? field.message("layer") : field;
    const Field* type = head.find("type");
    if (type == nullptr) field.place.fail("the layer has no type");
    const std::vector<const Field*> bottoms = field.all("bottom");
    const std::vector<const Field*> tops = field.all("top");
    Operation operation = {head.name == "layers" ? old_type_of(*type) : type->text(),
                           head,
                           {},
                           tops.size(),
                           state_.trains(head)};
    if (operation.type == "Input") return read_inputs(operation, tops);
    for (const Field* bottom : bottoms) {
      const auto found = blobs_.find(bottom->text());
      if (found == blobs_.end())
        bottom->place.fail(
            formatted("no earlier layer or input gives the bottom {}", in_quotes(bottom->text())));
      unread_.erase(operation.bottoms.emplace_back(found->second));
    }
    const Field* name = head.find("name");
    graph::Layer layer = {name != nullptr ? name->text() : b_.module().keep(field.place.text()),
                          operation.type,
                          operation.bottoms,
                          {}};
    const std::optional<graph::Shape> shape = shape_of_top(b_, operation);
    // The further tops of a fork's BatchNorm hold its statistics.
    for (const Field* top : tops) {
      const bool is_shaped = layer.outputs.empty() || operation.type != "BatchNorm";
      layer.outputs.push_back({top->text(), {DType::float32, is_shaped ? shape : std::nullopt}});
    }
    const Builder::Values ids = b_.layer(std::move(layer), [&] {
      Builder::Values results = translate(b_, operation);
      if (results.empty()) return results;
      refuse_if_foreign(operation, results);
      if (results.size() != tops.size())
        field.place.fail(formatted("it must have one top, but has {}", tops.size()));
      return results;
    });
    for (std::size_t i = 0; i < tops.size(); ++i)
      define(*tops[i], ids[i], i < bottoms.size() && bottoms[i]->text() == tops[i]->text());
  }

  Builder b_;
  State state_;
  /// A fork's field of the network or of an input, which may bear on any layer.
  const Field* foreign_ = nullptr;
  std::map<std::string_view, ValueId> blobs_;
  std::set<ValueId> unread_;
};

}  // namespace

void read(std::string_view text, graph::Module& module) {
  const auto network = std::make_shared<const Field>(parse(text));
  module.storage.push_back(network);
  const Known known = known_in_network(*network);
  const State state = State::of(*network);
  module.origin = {"caffe", "Caffe" + state.text()};
  Reader(module, state).read(known);
}

}  // namespace tenfold::caffe
