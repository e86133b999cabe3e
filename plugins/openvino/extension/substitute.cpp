#include "substitute.hpp"

#include <deque>
#include <openvino/core/extension.hpp>
#include <openvino/core/graph_util.hpp>
#include <openvino/core/op_extension.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/util/multi_subgraph_base.hpp>
#include <sstream>
#include <unordered_map>

#include "op.hpp"

namespace tenfold::openvino {
namespace {

/// Writes a layer's attributes as its IR would, so that Tenfold's reader of that can take them.
class AttributeWriter final : public ov::AttributeVisitor {
 public:
  AttributeWriter(bridge::Layer& layer, std::deque<std::string>& texts)
      : layer_(layer), texts_(texts) {}

  using AttributeVisitor::on_adapter;
  void on_adapter(const std::string& /*name*/, ov::ValueAccessor<void>& /*value*/) override {}
  void on_adapter(const std::string& name, ov::ValueAccessor<std::string>& value) override {
    add(name, std::array{value.get()});
  }
  void on_adapter(const std::string& name, ov::ValueAccessor<bool>& value) override {
    add(name, std::array{value.get()});
  }
  void on_adapter(const std::string& name, ov::ValueAccessor<std::int64_t>& value) override {
    add(name, std::array{value.get()});
  }
  void on_adapter(const std::string& name, ov::ValueAccessor<double>& value) override {
    add(name, std::array{value.get()});
  }
  void on_adapter(const std::string& name,
                  ov::ValueAccessor<std::vector<std::int64_t>>& value) override {
    add(name, value.get());
  }

 private:
  template <class Items>
  void add(const std::string& name, const Items& items) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text.precision(std::numeric_limits<double>::max_digits10);
    for (std::size_t i = 0; i < items.size(); ++i) text << (i > 0 ? "," : "") << items[i];
    const std::string& kept = texts_.emplace_back(name);
    layer_.attributes.emplace_back(kept, texts_.emplace_back(text.str()));
  }

  bridge::Layer& layer_;
  std::deque<std::string>& texts_;
};

struct Description {
  explicit Description(const ov::NodeVector& nodes) {
    std::unordered_map<const ov::Node*, std::size_t> places;
    for (const std::shared_ptr<ov::Node>& node : nodes) places.emplace(node.get(), places.size());
    for (const std::shared_ptr<ov::Node>& node : nodes) {
      const ov::DiscreteTypeInfo& info = node->get_type_info();
      bridge::Layer layer = {texts.emplace_back(node->get_friendly_name()), info.name,
                             info.version_id != nullptr ? info.version_id : "other"};
      AttributeWriter writer(layer, texts);
      if (node->get_input_size() > 0) node->visit_attributes(writer);
      for (const ov::Output<ov::Node>& input : node->input_values())
        layer.inputs.push_back({places.at(input.get_node()), input.get_index()});
      for (const ov::Output<ov::Node>& output : node->outputs()) {
        layer.outputs.push_back(type_of({node.get(), output.get_index()}));
        for (const ov::Input<ov::Node>& reader : output.get_target_inputs()) {
          if (places.count(reader.get_node()) == 0)
            results.push_back({layers.size(), output.get_index()});
        }
      }
      layers.push_back(std::move(layer));
    }
  }

  std::deque<std::string> texts;
  std::vector<bridge::Layer> layers;
  std::vector<bridge::Port> results;
};

/// Python cannot hand a model to C++ that it did not build, but it can make a node. Making this one
/// runs the pass on all that its inputs come from, and leaves the report as an attribute.
class Trigger : public ov::op::Op {
 public:
  OPENVINO_OP("TenfoldSubstitute", "tenfold");

  void validate_and_infer_types() override {
    // Python makes no node that has no output.
    set_output_type(0, ov::element::boolean, {});
    if (take_.empty()) return;
    Substitute pass(std::exchange(take_, "") == "all" ? Take::all : Take::faster);
    pass.run_on_nodes(ov::topological_sort(ov::as_node_vector(input_values())));
    report_ = pass.report();
  }
  std::shared_ptr<ov::Node> clone_with_new_inputs(
      const ov::OutputVector& /*inputs*/) const override {
    return std::make_shared<Trigger>();
  }
  bool visit_attributes(ov::AttributeVisitor& visitor) override {
    visitor.on_attribute("take", take_);
    visitor.on_attribute("report", report_);
    return true;
  }

 private:
  std::string take_;
  std::string report_;
};

}  // namespace

bool Substitute::run_on_model(const std::shared_ptr<ov::Model>& model) {
  ov::NodeVector nodes;
  for (const std::shared_ptr<ov::Node>& node : model->get_ordered_ops()) {
    if (!ov::is_type<ov::op::v0::Result>(node)) nodes.push_back(node);
  }
  return run_on_nodes(nodes);
}

bool Substitute::run_on_nodes(const ov::NodeVector& nodes) {
  bool changed = false;
  for (const std::shared_ptr<ov::Node>& node : nodes) {
    const auto holder = ov::as_type_ptr<ov::op::util::MultiSubGraphOp>(node);
    for (std::size_t i = 0; holder != nullptr && i < holder->get_internal_subgraphs_size(); ++i)
      changed = run_on_model(holder->get_function(i)) || changed;
  }
  const auto value_at = [&](bridge::Port port) { return nodes[port.layer]->output(port.output); };
  // One of Tenfold's ops may read what another replaces, so all are made before any is put in.
  std::vector<std::pair<ov::Output<ov::Node>, ov::Output<ov::Node>>> replaced;
  const auto make = [&](const bridge::Replacement& replacement) {
    ov::OutputVector inputs;
    for (const bridge::Port port : replacement.inputs) inputs.push_back(value_at(port));
    const auto op = std::make_shared<Reducer>(inputs, std::string(replacement.recipe));
    op->set_friendly_name(nodes[replacement.outputs[0].layer]->get_friendly_name());
    for (std::size_t i = 0; i < replacement.outputs.size(); ++i) {
      const ov::Output<ov::Node> old = value_at(replacement.outputs[i]);
      ov::Output<ov::Node> own = op->output(i);
      if (own.get_element_type() != old.get_element_type())
        own = std::make_shared<ov::op::v0::Convert>(own, old.get_element_type());
      replaced.emplace_back(old, own);
    }
  };
  const Description description(nodes);
  bridge::partition(description.layers, description.results, take_ == Take::all, make,
                    [&](std::string_view line) { report_ += line; });
  for (auto& [old, own] : replaced) old.replace(own);
  return changed || !replaced.empty();
}

}  // namespace tenfold::openvino

OPENVINO_CREATE_EXTENSIONS(std::vector<ov::Extension::Ptr>(
    {std::make_shared<ov::OpExtension<tenfold::openvino::Reducer>>(),
     std::make_shared<ov::OpExtension<tenfold::openvino::Trigger>>()}));
