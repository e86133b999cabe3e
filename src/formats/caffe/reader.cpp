#include <algorithm>
#include <map>
#include <set>

#include "formats/caffe/caffe.hpp"
#include "formats/caffe/layers.hpp"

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
  if (number < 0 || number >= std::ssize(kOldTypes))
    field.place.fail(formatted("{} is no type of an old 'layers' block; newer types need 'layer'",
                               in_quotes(field.value)));
  return kOldTypes[static_cast<std::size_t>(number)];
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

/// Which layers a network has. The phase is always TEST.
class State {
 public:
  explicit State(const Field& state) : level_(state.integer("level", 0)) {
    for (const Field* stage : state.all("stage")) stages_.insert(stage->text());
  }

  [[nodiscard]] bool includes(const Field& layer) const {
    const auto meets = [this](const Field* rule) {
      rule->allow({"phase", "min_level", "max_level", "stage", "not_stage"});
      const auto is_on = [this](const Field* stage) { return stages_.contains(stage->text()); };
      return rule->choice("phase", {"TRAIN", "TEST"}, 0, 1) == 1 &&
             level_ >= rule->integer("min_level", level_) &&
             level_ <= rule->integer("max_level", level_) &&
             std::ranges::all_of(rule->all("stage"), is_on) &&
             std::ranges::none_of(rule->all("not_stage"), is_on);
    };
    return layer.has("include") ? std::ranges::any_of(layer.all("include"), meets)
                                : std::ranges::none_of(layer.all("exclude"), meets);
  }

 private:
  std::int64_t level_;
  std::set<std::string_view> stages_;
};

class Reader {
 public:
  explicit Reader(graph::Module& module) : b_(module, module.main) {}

  void read(const Field& network) {
    network.allow({"name", "layer", "layers", "input", "input_shape", "input_dim", "state",
                   "force_backward", "debug_info"});
    read_old_inputs(network);
    const State state(network.message("state"));
    for (const Field& field : network.fields) {
      if ((field.name == "layer" || field.name == "layers") && state.includes(field))
        read_layer(field);
    }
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
    if (!(extents.empty() && (shapes.empty() || shapes.size() == names.size())) &&
        !(shapes.empty() && extents.size() == 4 * names.size())) {
      network.all(shapes.empty() ? "input_dim" : "input_shape")[0]->place.fail(
          "each input needs either one input_shape or four input_dim");
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      graph::Type type = {DType::float32};
      if (!shapes.empty()) type = type_of(*shapes[i]);
      if (!extents.empty()) type = type_of({&extents[4 * i], &extents[4 * i] + 4}, names[i]->place);
      add_input(*names[i], type);
    }
  }

  void read_inputs(const Operation& operation, const std::vector<const Field*>& tops) {
    const std::vector<const Field*> shapes =
        operation.parameters("input_param", {"shape"}).all("shape");
    if (shapes.size() > 1 && shapes.size() != tops.size())
      shapes[0]->place.fail("give one shape for all tops, or one for each");
    for (std::size_t i = 0; i < tops.size(); ++i)
      add_input(*tops[i], shapes.empty() ? graph::Type{DType::float32}
                                         : type_of(*shapes[shapes.size() == 1 ? 0 : i]));
  }

  void read_layer(const Field& field) {
    const Field* type = field.find("type");
    if (type == nullptr) field.place.fail("the layer has no type");
    const std::vector<const Field*> bottoms = field.all("bottom");
    const std::vector<const Field*> tops = field.all("top");
    Operation operation = {
        field.name == "layers" ? old_type_of(*type) : type->text(), field, {}, tops.size()};
    if (operation.type == "Input") return read_inputs(operation, tops);
    for (const Field* bottom : bottoms) {
      const auto found = blobs_.find(bottom->text());
      if (found == blobs_.end())
        bottom->place.fail(
            formatted("no earlier layer or input gives the bottom {}", in_quotes(bottom->text())));
      unread_.erase(operation.bottoms.emplace_back(found->second));
    }
    const Field* name = field.find("name");
    graph::Layer layer = {name != nullptr ? name->text() : b_.module().keep(field.place.text()),
                          operation.type,
                          operation.bottoms,
                          {}};
    const graph::Type declared = {DType::float32, shape_of_top(b_, operation)};
    for (const Field* top : tops) layer.outputs.push_back({top->text(), declared});
    const Builder::Values ids = b_.layer(std::move(layer), [&] {
      Builder::Values results = translate(b_, operation);
      if (!results.empty() && results.size() != tops.size())
        field.place.fail(formatted("it must have one top, but has {}", tops.size()));
      return results;
    });
    for (std::size_t i = 0; i < tops.size(); ++i)
      define(*tops[i], ids[i], i < bottoms.size() && bottoms[i]->text() == tops[i]->text());
  }

  Builder b_;
  std::map<std::string_view, ValueId> blobs_;
  std::set<ValueId> unread_;
};

}  // namespace

void read(std::string_view text, graph::Module& module) {
  const auto network = std::make_shared<const Field>(parse(text));
  module.storage.push_back(network);
  module.origin = {"caffe", "Caffe"};
  Reader(module).read(*network);
}

}  // namespace tenfold::caffe
