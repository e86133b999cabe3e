// The plugin execution provider: ONNX Runtime's callbacks, and the library's exports.

#include <memory>

#include "core/text.hpp"
#include "graph/operator.hpp"
#include "host.hpp"
#include "registry.hpp"
#include "shared/partition.hpp"
#include "tenfold/info.hpp"

namespace tenfold::ort {
namespace {

using graph::ValueId;

/// The runtime's time to create a session grows with its compiled groups times its nodes. With this
/// many groups it stays within 3 times the stock time.
constexpr std::size_t kMostPatterns = 128;

/// Release 1.24 gives fused nodes in sibling subgraphs one name, and then fails to load the model.
bool takes_patterns_in_subgraphs = false;

/// Of the session that this thread made last.
thread_local std::string report;

struct ComputeInfo : OrtNodeComputeInfo {
  ComputeInfo(plugin::Recipe recipe, const std::vector<ValueId>& inputs,
              const std::vector<ValueId>& outputs)
      : OrtNodeComputeInfo(), kernel(std::move(recipe), inputs, outputs) {
    ort_version_supported = kApiVersion;
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = nullptr;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return compute(static_cast<ComputeInfo*>(self)->kernel, context);
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  plugin::Kernel kernel;
};

bool is_set(const OrtSessionOptions* options, const char* key) {
  int has = 0;
  check(runtime->HasSessionConfigEntry(options, key, &has));
  return has != 0 && ask_text(runtime->GetSessionConfigEntry, options, key) == "1";
}

/// Along an outer axis the runtime adds whole rows, which is as fast as memory already.
std::string_view objection_to(const graph::Module& module, const plugin::Group& group) {
  const auto* scan = std::get_if<plugin::CumSumStep>(&group.recipe.steps[0].work);
  if (scan == nullptr) return {};
  const auto axis = graph::known_list(module, scan->axis);
  const std::optional<graph::Shape>& shape = module.fact(scan->input).shape;
  const bool is_last = axis && axis->size() == 1 &&
                       (axis->front() == -1 || (shape && axis->front() + 1 == std::ssize(*shape)));
  return is_last ? "" : "the runtime's CumSum is as fast, unless its axis is known to be the last";
}

/// One for each session. The runtime compiles each graph's groups before it offers the next graph.
class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions* options, const OrtLogger* logger)
      : OrtEp(),
        logger_(logger),
        is_saved_(is_set(options, "ep.context_enable") ||
                  is_set(options, "ep.tenfold.single_nodes")) {
    report.clear();
    ort_version_supported = kApiVersion;
    GetName = [](const OrtEp*) noexcept { return kProviderName; };
    GetCapability = [](OrtEp* self, const OrtGraph* offered,
                       OrtEpGraphSupportInfo* support) noexcept {
      return guarded([&] { static_cast<Provider*>(self)->claim(offered, support); });
    };
    GetKernelRegistry = [](OrtEp* self, const OrtKernelRegistry** registry) noexcept -> OrtStatus* {
      *registry = static_cast<Provider*>(self)->registry_.get();
      return nullptr;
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
  /// A group that waits to be compiled, and the runtime's names for its values.
  struct Claimed {
    plugin::Recipe recipe;
    std::map<std::string, ValueId> ids = {};
  };

  [[nodiscard]] plugin::Habits habits_in(const OrtGraph* offered,
                                         const graph::Module& module) const {
    const bool takes_none = is_saved_ || (!takes_patterns_in_subgraphs &&
                                          ask(runtime->Graph_GetParentNode, offered) != nullptr);
    return {.widens_float16 = true,
            .fuses_norms_later = true,
            .most_patterns = takes_none ? 0 : kMostPatterns,
            .objection = [&](const plugin::Group& group) { return objection_to(module, group); }};
  }

  void claim(const OrtGraph* offered, OrtEpGraphSupportInfo* support) {
    const Imported imported(offered);
    const graph::Module& module = imported.module;
    const plugin::Partition found = partition(module, habits_in(offered, module));
    const OrtEpApi& api = *runtime->GetEpApi();
    for (const plugin::Group& group : found.groups) {
      report += line_of(group);
      std::vector<const OrtNode*> nodes;
      nodes.reserve(group.nodes.size());
      for (const graph::Node* node : group.nodes) nodes.push_back(imported.originals.at(node));
      if (nodes.size() == 1) {
        check(api.EpGraphSupportInfo_AddSingleNode(support, nodes[0]));
        continue;
      }
      remember(module, group);
      const OrtNodeFusionOptions options = {kApiVersion, false};
      check(api.EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &options));
    }
    for (const plugin::Declined& declined : found.declined) {
      if (imported.assigned.contains(declined.node)) continue;
      report += line_of(declined);
      const std::string message =
          formatted("Tenfold leaves {}: {}", module.describe(*declined.node), declined.reason);
      check(runtime->Logger_LogMessage(logger_, ORT_LOGGING_LEVEL_INFO, message.c_str(),
                                       "provider.cpp", __LINE__, "claim"));
    }
  }

  void remember(const graph::Module& module, const plugin::Group& group) {
    const auto claimed = std::make_shared<Claimed>(Claimed{group.recipe});
    for (const graph::Node* node : group.nodes) {
      claimed_[std::string(module.values[node->outputs[0]].name)] = claimed;
      for (const auto* ids : {&node->inputs, &node->outputs}) {
        for (const ValueId id : *ids) {
          if (id != graph::kOmitted) claimed->ids[std::string(module.values[id].name)] = id;
        }
      }
    }
  }

  ComputeInfo* compile(const OrtNode* fused) {
    const auto outputs = ask_list(runtime->Node_GetNumOutputs, runtime->Node_GetOutputs, fused);
    const Claimed& claimed = *claimed_.at(ask(runtime->GetValueInfoName, outputs.at(0)));
    const auto ids_of = [&](const std::vector<const OrtValueInfo*>& values) {
      std::vector<ValueId> ids;
      ids.reserve(values.size());
      for (const OrtValueInfo* value : values)
        ids.push_back(claimed.ids.at(ask(runtime->GetValueInfoName, value)));
      return ids;
    };
    return new ComputeInfo(
        claimed.recipe,
        ids_of(ask_list(runtime->Node_GetNumInputs, runtime->Node_GetInputs, fused)),
        ids_of(outputs));
  }

  const OrtLogger* logger_;
  /// The runtime cannot save a graph that has a compiled group.
  bool is_saved_;
  Registry registry_ = make_registry();
  /// By the name of any value that the group gives.
  std::map<std::string, std::shared_ptr<const Claimed>> claimed_;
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
  factory->GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "Tenfold"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept { return version().data(); };
  factory->GetSupportedDevices = &offer_cpu;
  factory->CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                         const OrtKeyValuePairs* const*, std::size_t,
                         const OrtSessionOptions* options, const OrtLogger* logger,
                         OrtEp** provider) noexcept {
    return guarded([&] { *provider = std::make_unique<Provider>(options, logger).release(); });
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

/// What was taken and what was left in the last session that this thread made: lines of JSON.
extern "C" TENFOLD_API const char* tenfold_onnxruntime_report() {
  return tenfold::ort::report.c_str();
}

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
  takes_patterns_in_subgraphs = !std::string_view(base->GetVersionString()).starts_with("1.24.");
  return guarded([&] {
    if (room > 0) factories[(*count)++] = new_factory();
  });
}

extern "C" TENFOLD_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
