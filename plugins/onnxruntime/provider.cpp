// The plugin execution provider: ONNX Runtime's callbacks, and the library's two exports.

#include <memory>

#include "import.hpp"
#include "kernel.hpp"
#include "partition.hpp"
#include "tenfold/info.hpp"

namespace tenfold::ort {
namespace {

constexpr const char* kName = "TenfoldExecutionProvider";

/// Release 1.24 gives fused nodes in sibling subgraphs one name, and then fails to load the model.
bool takes_subgraphs = false;

std::vector<std::string> names_of(const std::vector<const OrtValueInfo*>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const OrtValueInfo* value : values)
    names.emplace_back(ask(runtime->GetValueInfoName, value));
  return names;
}

struct ComputeInfo : OrtNodeComputeInfo {
  ComputeInfo(Recipe recipe, const std::vector<std::string>& inputs,
              const std::vector<std::string>& outputs)
      : OrtNodeComputeInfo(), kernel(std::move(recipe), inputs, outputs) {
    ort_version_supported = kApiVersion;
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = nullptr;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return guarded([&] { static_cast<ComputeInfo*>(self)->kernel.compute(context); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  Kernel kernel;
};

/// One for each session. The runtime compiles each graph's groups before it offers the next graph.
class Provider : public OrtEp {
 public:
  Provider() : OrtEp() {
    ort_version_supported = kApiVersion;
    GetName = [](const OrtEp*) noexcept { return kName; };
    GetCapability = [](OrtEp* self, const OrtGraph* offered,
                       OrtEpGraphSupportInfo* support) noexcept {
      return guarded([&] { static_cast<Provider*>(self)->claim(offered, support); });
    };
    Compile = [](OrtEp* self, const OrtGraph**, const OrtNode** fused, std::size_t count,
                 OrtNodeComputeInfo** infos, OrtNode**) noexcept {
      return guarded([&] {
        for (std::size_t i = 0; i < count; ++i)
          infos[i] = static_cast<Provider*>(self)->compile(fused[i]);
      });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** infos, std::size_t count) noexcept {
      for (std::size_t i = 0; i < count; ++i) delete static_cast<ComputeInfo*>(infos[i]);
    };
  }

 private:
  void claim(const OrtGraph* offered, OrtEpGraphSupportInfo* support) {
    if (!takes_subgraphs && ask(runtime->Graph_GetParentNode, offered) != nullptr) return;
    const Imported imported(offered);
    for (const Group& group : partition(imported.module)) {
      std::vector<const OrtNode*> nodes;
      for (const graph::Node* node : group.nodes) {
        nodes.push_back(imported.originals.at(node));
        recipes_[std::string(imported.module.values[node->outputs[0]].name)] = group.recipe;
      }
      const OrtNodeFusionOptions options = {kApiVersion, false};
      check(runtime->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(),
                                                                   nodes.size(), &options));
    }
  }

  ComputeInfo* compile(const OrtNode* fused) {
    const auto outputs =
        names_of(ask_list(runtime->Node_GetNumOutputs, runtime->Node_GetOutputs, fused));
    return new ComputeInfo(
        recipes_.at(outputs.at(0)),
        names_of(ask_list(runtime->Node_GetNumInputs, runtime->Node_GetInputs, fused)), outputs);
  }

  /// By the name of any value that the group gives.
  std::map<std::string, Recipe> recipes_;
};

OrtStatus* offer_cpu(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                     std::size_t count, OrtEpDevice** offered, std::size_t room,
                     std::size_t* offered_count) noexcept {
  *offered_count = 0;
  for (std::size_t i = 0; i < count && room > 0; ++i) {
    if (runtime->HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU) continue;
    OrtStatus* status =
        runtime->GetEpApi()->CreateEpDevice(factory, devices[i], nullptr, nullptr, offered);
    *offered_count = status == nullptr ? 1 : 0;
    return status;
  }
  return nullptr;
}

OrtEpFactory* new_factory() {
  auto* factory = new OrtEpFactory();
  factory->ort_version_supported = kApiVersion;
  factory->GetName = [](const OrtEpFactory*) noexcept { return kName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "Tenfold"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept { return version().data(); };
  factory->GetSupportedDevices = &offer_cpu;
  factory->CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                         const OrtKeyValuePairs* const*, std::size_t, const OrtSessionOptions*,
                         const OrtLogger*, OrtEp** provider) noexcept {
    return guarded([&] { *provider = std::make_unique<Provider>().release(); });
  };
  factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory->CreateDataTransfer = [](OrtEpFactory*,
                                   OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  return factory;
}

}  // namespace
}  // namespace tenfold::ort

// NOLINTBEGIN(readability-identifier-naming): the runtime looks for these names.
extern "C" TENFOLD_API OrtStatus* CreateEpFactories(const char* /*registered_name*/,
                                                    const OrtApiBase* base,
                                                    const OrtLogger* /*logger*/,
                                                    OrtEpFactory** factories, std::size_t room,
                                                    std::size_t* count) {
  using namespace tenfold::ort;
  *count = 0;
  const OrtApi* wanted = base->GetApi(kApiVersion);
  if (wanted == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "Tenfold's plugin needs ONNX Runtime 1.24 or later");
  runtime = wanted;
  takes_subgraphs = !std::string_view(base->GetVersionString()).starts_with("1.24.");
  return guarded([&] {
    if (room > 0) factories[(*count)++] = new_factory();
  });
}

extern "C" TENFOLD_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
