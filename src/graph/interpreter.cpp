#include "graph/interpreter.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/interrupt.hpp"
#include "graph/elements.hpp"

namespace tenfold::graph {
namespace {

/// The nodes that the outputs need, in order, and how often each value is read.
struct Schedule {
  explicit Schedule(const Module& module) : reads(module.values.size()) {
    for (const ValueId id : module.main.outputs) ++reads[id];
    const auto needed = [&](ValueId id) {
      return id != kOmitted && reads[id] > 0 && module.values[id].role == Value::Role::computed;
    };
    for (const Node& node : std::views::reverse(module.main.nodes)) {
      if (std::ranges::none_of(node.outputs, needed)) continue;
      for_each_read(node, [&](ValueId id) { ++reads[id]; });
      nodes.push_back(&node);
    }
    std::ranges::reverse(nodes);
  }

  std::vector<std::size_t> reads;
  std::vector<const Node*> nodes;
};

void check_value(const Module& module, ValueId id) {
  const Value& value = module.values[id];
  if (const ElementType& element = value.fact.element; element.known() && !element.dtype) {
    fail(ErrorCode::unsupported_dtype, "{} has the type {}, which Tenfold does not compute with",
         value.name.empty() ? "an attribute" : in_quotes(value.name), element.name);
  }
  if (const auto found = module.unreadable.find(id); found != module.unreadable.end())
    throw found->second;
  if (value.role == Value::Role::constant && !value.stored) {
    fail(ErrorCode::unsupported_dtype,
         "{} is sparse, in segments or in another file, which Tenfold does not read",
         in_quotes(value.name));
  }
}

void check_runnable(const Module& module, const Schedule& schedule) {
  // A missing file is named first, since a layer may have been refused only for want of its
  // constants. What Tenfold does not support in a constant matters only if its reader runs.
  for (const auto& [id, reason] : module.unreadable) {
    if (schedule.reads[id] > 0 && reason.code() != ErrorCode::unsupported_op) throw reason;
  }
  for (const Node* node : schedule.nodes) {
    const Operator* op = find_operator(node->type);
    if (!node->refusal.empty())
      fail(ErrorCode::unsupported_op, "{}: {}", module.describe(*node), node->refusal);
    if (op != nullptr && op->kernel != nullptr) continue;
    fail(ErrorCode::unsupported_op,
         "{}: Tenfold runs reductions and the ops around them, but not this one{}",
         module.describe(*node),
         module.origin.opset > 0 ? "; whole networks run in ONNX Runtime" : "");
  }
  for (const Node* node : schedule.nodes) {
    with_context([&] { return module.describe(*node); },
                 [&] {
                   for_each_read(*node, [&](ValueId id) { check_value(module, id); });
                   for (const ValueId id : node->outputs) {
                     if (id != kOmitted) check_value(module, id);
                   }
                 });
  }
  for (const ValueId id : module.main.outputs) check_value(module, id);
  for (const Node* node : schedule.nodes) {
    if (const auto fault = module.faults.find(node->outputs[0]); fault != module.faults.end())
      throw fault->second;
  }
}

class Run {
 public:
  Run(const Module& module, const Engine& engine)
      : module_(module), engine_(engine), schedule_(module) {
    check_runnable(module, schedule_);
  }

  void bind(const std::map<std::string, View>& inputs) {
    std::map<std::string_view, ValueId> by_name;
    for (const ValueId id : module_.main.inputs) by_name.emplace(module_.values[id].name, id);
    for (const auto& [name, view] : inputs) {
      const auto found = by_name.find(name);
      if (found == by_name.end()) {
        fail(ErrorCode::invalid_argument, "it has no input {}; its inputs are {}", in_quotes(name),
             input_names());
      }
      with_context([&] { return about_input(found->second); },
                   [&, &view = view] { bind(found->second, view); });
    }
    for (const ValueId id : module_.main.inputs) {
      const Value& value = module_.values[id];
      if (live_.contains(id) || value.stored || (value.has_default && schedule_.reads[id] == 0))
        continue;
      fail(ErrorCode::invalid_argument, "{}: it is missing; the model takes {}", about_input(id),
           module_.describe(value.declared));
    }
  }

  std::vector<Tensor> finish() {
    for (const Node* node : schedule_.nodes) {
      with_context([&] { return module_.describe(*node); }, [&] { run(*node); });
    }
    std::vector<Tensor> outputs;
    for (const ValueId id : module_.main.outputs) {
      Tensor output = fetch(id);
      release(id);
      outputs.push_back(with_context([&] { return "output " + in_quotes(module_.values[id].name); },
                                     [&] {
                                       return output.exclusive()
                                                  ? std::move(output)
                                                  : dense_copy(output, *engine_.executor);
                                     }));
    }
    return outputs;
  }

 private:
  std::string input_names() const {
    constexpr std::size_t kShown = 20;
    std::vector<std::string> names;
    for (const ValueId id : module_.main.inputs | std::views::take(kShown)) {
      names.push_back(in_quotes(module_.values[id].name));
    }
    if (module_.main.inputs.size() > kShown) names.emplace_back("...");
    return names.empty() ? "none" : joined(names);
  }

  std::string about_input(ValueId id) const {
    const std::string input = "input " + in_quotes(module_.values[id].name);
    for (const Node* node : schedule_.nodes) {
      if (std::ranges::count(node->inputs, id) > 0) return input + " of " + module_.describe(*node);
    }
    return "the " + input;
  }

  void bind(ValueId id, const View& view) {
    if (view.device.type != DeviceType::cpu)
      fail(ErrorCode::unsupported_device, "models run on the CPU");
    if (!view.strides.empty() && view.strides.size() != view.shape.size()) {
      fail(ErrorCode::invalid_argument, "it has {} strides for {} axes", view.strides.size(),
           view.shape.size());
    }
    if (element_count(view.shape) > 0 && view.data == nullptr)
      fail(ErrorCode::invalid_argument, "its data is null");
    const Type& declared = module_.values[id].declared;
    const Shape shape = shape_of(view.shape);
    const bool typed = !declared.element.known() || declared.element.dtype == view.dtype;
    const bool shaped =
        !declared.shape ||
        std::ranges::equal(*declared.shape, shape, [](Dim a, Dim b) { return !differ(a, b); });
    if (!typed || !shaped) {
      fail(typed ? ErrorCode::shape_mismatch : ErrorCode::unsupported_dtype,
           "it is {}, but the model takes {}", module_.describe(Type{view.dtype, shape}),
           module_.describe(declared));
    }
    live_.emplace(id, tensor_of(view, *engine_.executor));
  }

  /// A constant is read when it is first needed.
  const Tensor& fetch(ValueId id) {
    const auto found = live_.find(id);
    return found != live_.end() ? found->second
                                : live_.emplace(id, module_.values[id].stored()).first->second;
  }

  void release(ValueId id) {
    if (--schedule_.reads[id] == 0) live_.erase(id);
  }

  void run(const Node& node) {
    check_interrupt();
    std::vector<const Tensor*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) inputs.push_back(id == kOmitted ? nullptr : &fetch(id));
    std::vector<Tensor> outputs = run_node(node, inputs, engine_);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      if (id != kOmitted && schedule_.reads[id] > 0) live_.emplace(id, std::move(outputs[i]));
    }
    for_each_read(node, [&](ValueId id) { release(id); });
  }

  const Module& module_;
  const Engine& engine_;
  Schedule schedule_;
  std::unordered_map<ValueId, Tensor> live_;
};

}  // namespace

void check_runnable(const Module& module) { check_runnable(module, Schedule(module)); }

std::vector<const Node*> needed_nodes(const Module& module) { return Schedule(module).nodes; }

std::vector<Tensor> interpret(const Module& module, const std::map<std::string, View>& inputs,
                              const Engine& engine) {
  const DefaultFloatMode mode;
  Run run(module, engine);
  run.bind(inputs);
  return run.finish();
}

}  // namespace tenfold::graph
