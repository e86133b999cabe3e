#include "registry.hpp"

#include "formats/onnx/spelling.hpp"
#include "formats/onnx/tensors.hpp"
#include "host.hpp"
#include "shared/partition.hpp"

namespace tenfold::ort {
namespace {

constexpr std::array kOpTypes = {"ReduceSum",    "ReduceMean",      "ReduceProd", "ReduceMin",
                                 "ReduceMax",    "ReduceL1",        "ReduceL2",   "ReduceSumSquare",
                                 "ReduceLogSum", "ReduceLogSumExp", "ArgMin",     "ArgMax",
                                 "TopK",         "CumSum"};
/// All that those ops have, beside the list `axes`. The runtime gives a kernel no list of them.
constexpr std::array kIntegerAttributes = {
    "axis",      "keepdims", "noop_with_empty_axes", "select_last_index", "k", "largest",
    "exclusive", "reverse"};
/// The runtime reads the largest integer as "only the first version".
constexpr int kAnyLaterVersion = 1000;

bool succeeds(OrtStatus* status) {
  runtime->ReleaseStatus(status);
  return status == nullptr;
}

void add_attributes(graph::Node& node, const OrtKernelInfo* info) {
  for (const char* name : kIntegerAttributes) {
    if (std::int64_t value = 0; succeeds(runtime->KernelInfoGetAttribute_int64(info, name, &value)))
      node.attributes.push_back({name, value});
  }
  std::size_t count = 0;
  if (!succeeds(runtime->KernelInfoGetAttributeArray_int64(info, "axes", nullptr, &count))) return;
  std::vector<std::int64_t> axes(count);
  check(runtime->KernelInfoGetAttributeArray_int64(info, "axes", axes.data(), &count));
  node.attributes.push_back({"axes", std::move(axes)});
}

DType dtype_of_result(const OrtKernelInfo* info) {
  OrtTypeInfo* type = nullptr;
  check(runtime->KernelInfo_GetOutputTypeInfo(info, 0, &type));
  const std::unique_ptr<OrtTypeInfo, void (*)(OrtTypeInfo*)> owner(type, runtime->ReleaseTypeInfo);
  const OrtTensorTypeAndShapeInfo* tensor = ask(runtime->CastTypeInfoToTensorInfo, type);
  return onnx::element_type_of(ask(runtime->GetTensorElementType, tensor))
      .dtype.value_or(DType::float32);
}

struct LoneKernel : OrtKernelImpl {
  LoneKernel(plugin::Recipe recipe, const std::vector<graph::ValueId>& inputs,
             const std::vector<graph::ValueId>& outputs)
      : OrtKernelImpl(), kernel(std::move(recipe), inputs, outputs) {
    ort_version_supported = kApiVersion;
    Compute = [](OrtKernelImpl* self, OrtKernelContext* context) noexcept {
      return compute(static_cast<LoneKernel*>(self)->kernel, context);
    };
    Release = [](OrtKernelImpl* self) noexcept { delete static_cast<LoneKernel*>(self); };
  }

  plugin::Kernel kernel;
};

/// The node is read anew, since names do not tell the nodes of sibling subgraphs apart.
OrtKernelImpl* make_kernel(const OrtKernelInfo* info) {
  graph::Module module;
  const auto values_of = [&](auto count, auto name_at) {
    std::vector<graph::ValueId> ids(ask(count, info));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const std::string name = ask_text(name_at, info, i);
      ids[i] = name.empty() ? graph::kOmitted : module.add({.name = module.keep(name)});
    }
    return ids;
  };
  const auto inputs =
      values_of(runtime->KernelInfo_GetInputCount, runtime->KernelInfo_GetInputName);
  graph::Node node = {
      .inputs = inputs,
      .outputs = values_of(runtime->KernelInfo_GetOutputCount, runtime->KernelInfo_GetOutputName),
      .name = module.keep(ask_text(runtime->KernelInfo_GetNodeName, info)),
      .spelling = module.keep(ask_text(runtime->KernelInfo_GetOperatorType, info))};
  add_attributes(node, info);
  onnx::translate(module, node, ask(runtime->KernelInfo_GetOperatorSinceVersion, info), false);
  return new LoneKernel(plugin::recipe_of_lone(module, node, dtype_of_result(info)), inputs,
                        node.outputs);
}

void add_kernel(OrtKernelRegistry* registry, const char* op_type) {
  const OrtEpApi& api = *runtime->GetEpApi();
  OrtKernelDefBuilder* builder = nullptr;
  check(api.CreateKernelDefBuilder(&builder));
  const std::unique_ptr<OrtKernelDefBuilder, void (*)(OrtKernelDefBuilder*)> owner(
      builder, api.ReleaseKernelDefBuilder);
  check(api.KernelDefBuilder_SetOperatorType(builder, op_type));
  check(api.KernelDefBuilder_SetDomain(builder, ""));
  check(api.KernelDefBuilder_SetSinceVersion(builder, 1, kAnyLaterVersion));
  check(api.KernelDefBuilder_SetExecutionProvider(builder, kProviderName));
  const std::unique_ptr<OrtKernelDef, void (*)(OrtKernelDef*)> definition(
      ask(api.KernelDefBuilder_Build, builder), api.ReleaseKernelDef);
  const auto create = [](void*, const OrtKernelInfo* info, OrtKernelImpl** kernel) {
    return guarded([&] { *kernel = make_kernel(info); });
  };
  check(api.KernelRegistry_AddKernel(registry, definition.get(), create, nullptr));
}

}  // namespace

Registry make_registry() {
  OrtKernelRegistry* made = nullptr;
  check(runtime->GetEpApi()->CreateKernelRegistry(&made));
  Registry registry(made, runtime->GetEpApi()->ReleaseKernelRegistry);
  for (const char* op_type : kOpTypes) add_kernel(made, op_type);
  return registry;
}

}  // namespace tenfold::ort
