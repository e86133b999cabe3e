// Runs a stored recipe on OpenVINO's tensors.

#include <algorithm>

#include "core/fail.hpp"
#include "core/op_table.hpp"
#include "extension/bridge.hpp"
#include "formats/openvino/attributes.hpp"
#include "shared/kernel.hpp"
#include "stored.hpp"

namespace tenfold::openvino::bridge {
namespace {

DType dtype_named(std::string_view element) {
  const std::optional<DType> dtype = element_type_of(element).dtype;
  if (!dtype) fail(ErrorCode::unsupported_dtype, "Tenfold does not compute with {}", element);
  return *dtype;
}

std::string_view element_of(DType dtype) {
  for (const std::string_view name : {"f32", "i64", "i32", "f16", "bf16", "f64", "boolean", "i8",
                                      "i16", "u8", "u16", "u32", "u64"}) {
    if (dtype_named(name) == dtype) return name;
  }
  return {};
}

std::vector<graph::ValueId> ids_of(const std::vector<Stored::Value>& values) {
  std::vector<graph::ValueId> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Stored::Value::id);
  return ids;
}

bool gives_indices(const plugin::Step& step) {
  const auto* alone = std::get_if<plugin::ReduceStep>(&step.work);
  return alone != nullptr && gives_index(row_of(alone->reduction.op));
}

/// OpenVINO computes with 32-bit integers, and does not narrow every result of a custom op. So
/// indices are given as those, and the pass widens them where the model wants that.
bool is_index(const plugin::Recipe& recipe, graph::ValueId id) {
  const plugin::Step& last = recipe.steps.back();
  return id != last.result || gives_indices(last);
}

class Host final : public plugin::Host {
 public:
  Host(const Stored& stored, std::vector<graph::Tensor> inputs, Runtime& runtime)
      : stored_(stored), inputs_(std::move(inputs)), runtime_(runtime) {}

  graph::Tensor input(std::size_t index) override { return inputs_[index]; }
  void* output(std::size_t index, const Dims& shape) override {
    void* memory = runtime_.output(index, {shape.begin(), shape.end()});
    if (!is_index(stored_.recipe, stored_.outputs[index].id)) return memory;
    narrow_indices_ = static_cast<std::int32_t*>(memory);
    indices_ = graph::Tensor::allocate(DType::int64, shape);
    return indices_.to_fill();
  }
  [[nodiscard]] plugin::Conventions conventions() const override {
    return {.has_finite_identities = true, .wraps_int32_products = true};
  }
  void finish() const {
    if (narrow_indices_ == nullptr) return;
    const std::span wide(reinterpret_cast<const std::int64_t*>(indices_.data),
                         static_cast<std::size_t>(indices_.count()));
    std::ranges::transform(wide, narrow_indices_,
                           [](std::int64_t index) { return static_cast<std::int32_t>(index); });
  }
  [[nodiscard]] int concurrency() const override { return runtime_.concurrency(); }
  void run(std::size_t count, Task task, void* context) override {
    runtime_.run(count, task, context);
  }

 private:
  const Stored& stored_;
  std::vector<graph::Tensor> inputs_;
  Runtime& runtime_;
  graph::Tensor indices_;
  std::int32_t* narrow_indices_ = nullptr;
};

/// OpenVINO narrows the model's types before it runs it. A result of the type of some input is then
/// of that input's new type. Bools become bytes, which are still read as bools.
Stored narrowed(Stored stored, const std::vector<Type>& inputs) {
  std::map<DType, DType> actual;
  for (std::size_t i = 0; i < stored.inputs.size(); ++i) {
    DType& dtype = stored.inputs[i].dtype;
    const DType given = dtype_named(inputs.at(i).element);
    actual.emplace(dtype, given);
    if (dtype != DType::boolean || given != DType::uint8) dtype = given;
  }
  for (plugin::Step& step : stored.recipe.steps) {
    const auto found = actual.find(step.dtype);
    if (found == actual.end() || gives_indices(step)) continue;
    for (Stored::Value& output : stored.outputs) {
      if (output.id == step.result) output.dtype = found->second;
    }
    if (step.dtype != DType::boolean || found->second != DType::uint8) step.dtype = found->second;
  }
  return stored;
}

class Loaded final : public Program {
 public:
  explicit Loaded(Stored stored)
      : stored_(std::move(stored)),
        kernel_(stored_.recipe, ids_of(stored_.inputs), ids_of(stored_.outputs)) {}

  /// Until all the inputs' extents are known, the results have the shapes that the model gave.
  [[nodiscard]] std::vector<Type> results(const std::vector<Type>& inputs) const override {
    const bool are_static = std::ranges::all_of(inputs, [](const Type& input) {
      return input.shape && std::ranges::count(*input.shape, -1) == 0;
    });
    const auto shapes = are_static ? kernel_.shapes(tensors_of(inputs)) : std::nullopt;
    std::vector<Type> results;
    for (const Stored::Value& output : stored_.outputs) {
      Type result = {is_index(stored_.recipe, output.id) ? "i32" : element_of(output.dtype),
                     output.shape};
      if (shapes) {
        const Dims& shape = (*shapes)[results.size()];
        result.shape.emplace(shape.begin(), shape.end());
      }
      results.push_back(std::move(result));
    }
    return results;
  }

  void run(const std::vector<Type>& inputs, Runtime& runtime) override {
    Host host(stored_, tensors_of(inputs), runtime);
    kernel_.compute(host);
    host.finish();
  }

 private:
  [[nodiscard]] std::vector<graph::Tensor> tensors_of(const std::vector<Type>& inputs) const {
    std::vector<graph::Tensor> tensors;
    tensors.reserve(inputs.size());
    for (const Type& input : inputs) {
      const Dims shape = input.shape ? Dims(*input.shape) : Dims();
      tensors.push_back(
          graph::Tensor::borrow(input.data, stored_.inputs[tensors.size()].dtype, shape));
    }
    return tensors;
  }

  Stored stored_;
  plugin::Kernel kernel_;
};

}  // namespace

std::shared_ptr<Program> Program::load(std::string_view recipe, const std::vector<Type>& inputs) {
  return std::make_shared<Loaded>(narrowed(Stored::from_text(recipe), inputs));
}

}  // namespace tenfold::openvino::bridge
