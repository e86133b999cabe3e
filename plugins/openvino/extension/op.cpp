#include "op.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <array>
#include <openvino/op/constant.hpp>

namespace tenfold::openvino {
namespace {

/// Those that Tenfold computes with.
constexpr std::array<std::pair<ov::element::Type_t, std::string_view>, 13> kElements = {{
    {ov::element::Type_t::f32, "f32"},
    {ov::element::Type_t::f16, "f16"},
    {ov::element::Type_t::bf16, "bf16"},
    {ov::element::Type_t::f64, "f64"},
    {ov::element::Type_t::i8, "i8"},
    {ov::element::Type_t::i16, "i16"},
    {ov::element::Type_t::i32, "i32"},
    {ov::element::Type_t::i64, "i64"},
    {ov::element::Type_t::u8, "u8"},
    {ov::element::Type_t::u16, "u16"},
    {ov::element::Type_t::u32, "u32"},
    {ov::element::Type_t::u64, "u64"},
    {ov::element::Type_t::boolean, "boolean"},
}};

std::string_view name_of(const ov::element::Type& element) {
  for (const auto& [type, name] : kElements) {
    if (element == type) return name;
  }
  return "other";
}

/// OpenVINO calls an op inside the arena of its stream, so TBB's loop runs on that one's threads.
class Run final : public bridge::Runtime {
 public:
  explicit Run(ov::TensorVector& outputs) : outputs_(outputs) {}

  void* output(std::size_t index, const std::vector<std::int64_t>& shape) override {
    outputs_[index].set_shape(ov::Shape(shape.begin(), shape.end()));
    return outputs_[index].data();
  }
  [[nodiscard]] int concurrency() const override { return tbb::this_task_arena::max_concurrency(); }
  void run(std::size_t count, void (*task)(void*, std::size_t), void* context) override {
    // A thread that waits must not start another of Tenfold's calls, which would share its scratch.
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(std::size_t{0}, count, [&](std::size_t index) { task(context, index); });
    });
  }

 private:
  ov::TensorVector& outputs_;
};

}  // namespace

bridge::Type type_of(const ov::Output<const ov::Node>& value) {
  bridge::Type type = {name_of(value.get_element_type())};
  if (const ov::PartialShape& shape = value.get_partial_shape(); shape.rank().is_static()) {
    std::vector<std::int64_t>& extents = type.shape.emplace();
    for (const ov::Dimension& each : shape)
      extents.push_back(each.is_static() ? each.get_length() : -1);
  }
  if (const auto* constant = ov::as_type<const ov::op::v0::Constant>(value.get_node()))
    type.data = constant->get_data_ptr();
  return type;
}

Reducer::Reducer(const ov::OutputVector& inputs, std::string recipe)
    : Op(inputs), recipe_(std::move(recipe)) {
  constructor_validate_and_infer_types();
}

void Reducer::validate_and_infer_types() {
  std::vector<bridge::Type> inputs;
  std::vector<ov::element::Type> elements;
  for (const ov::Output<ov::Node>& value : input_values()) {
    inputs.push_back(type_of({value.get_node(), value.get_index()}));
    elements.push_back(value.get_element_type());
  }
  if (program_ == nullptr || elements != elements_) {
    program_ = bridge::Program::load(recipe_, inputs);
    elements_ = elements;
  }
  const std::vector<bridge::Type> results = program_->results(inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [element, shape, data] = results[i];
    set_output_type(i, ov::element::Type(std::string(element)),
                    shape ? ov::PartialShape(*shape) : ov::PartialShape::dynamic());
  }
}

/// OpenVINO clones an op to find its shapes whenever those of the inputs change.
std::shared_ptr<ov::Node> Reducer::clone_with_new_inputs(const ov::OutputVector& inputs) const {
  const auto clone = std::make_shared<Reducer>();
  clone->recipe_ = recipe_;
  clone->program_ = program_;
  clone->elements_ = elements_;
  clone->set_arguments(inputs);
  clone->validate_and_infer_types();
  return clone;
}

bool Reducer::visit_attributes(ov::AttributeVisitor& visitor) {
  visitor.on_attribute("recipe", recipe_);
  return true;
}

bool Reducer::evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
  std::vector<bridge::Type> tensors;
  tensors.reserve(inputs.size());
  for (const ov::Tensor& tensor : inputs) {
    const ov::Shape& shape = tensor.get_shape();
    tensors.push_back({name_of(tensor.get_element_type()),
                       std::vector<std::int64_t>(shape.begin(), shape.end()), tensor.data()});
  }
  Run run(outputs);
  program_->run(tensors, run);
  return true;
}

}  // namespace tenfold::openvino
