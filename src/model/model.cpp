#include "tenfold/model.hpp"

#include "core/fail.hpp"
#include "formats/onnx/convert.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/vocabulary.hpp"
#include "graph/infer.hpp"
#include "graph/interpreter.hpp"
#include "graph/report/report.hpp"
#include "io/file_loader.hpp"
#include "io/reading.hpp"
#include "model/format.hpp"
#include "passes/match/sightings.hpp"
#include "passes/optimize.hpp"

namespace tenfold {
namespace {

/// Lets only `Error` out.
template <class Work>
decltype(auto) guarded(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory");
  } catch (const std::filesystem::filesystem_error& error) {
    fail(ErrorCode::io, "{}: {}", printable(error.path1().string()), error.code().message());
  }
}

template <class Work>
decltype(auto) about(const std::string& name, const Work& work) {
  return graph::with_context([&] { return name; }, [&] { return guarded(work); });
}

std::vector<Port> ports_of(const graph::Module& module, const std::vector<graph::ValueId>& ids) {
  std::vector<Port> ports;
  for (const graph::ValueId id : ids) {
    const graph::Value& value = module.values[id];
    ports.push_back({std::string(value.name), value.fact.element.dtype, {}, value.has_default});
    if (!value.fact.shape) continue;
    std::vector<Extent>& shape = ports.back().shape.emplace();
    for (const graph::Dim dim : *value.fact.shape) {
      const std::optional<std::string> name = module.symbols.name_of(dim);
      shape.push_back(dim.known() ? Extent(dim.number()) : name ? Extent(*name) : Extent());
    }
  }
  return ports;
}

}  // namespace

struct Model::State {
  void read(std::string_view bytes, const std::optional<std::filesystem::path>& path) {
    try {
      document = read_model(bytes, path, module);
      graph::infer_shapes(module);
    } catch (const Error& error) {
      // A wrong type here is the file's fault, not an argument's.
      throw error.code() == ErrorCode::unsupported_dtype ? Error(ErrorCode::bad_file, error.what())
                                                         : error;
    }
  }

  /// Runs work that may read the model's files.
  template <class Work>
  auto with_files(const Work& work) const {
    return guarded([&] { return io::Reading(files).run([&] { return about(name, work); }); });
  }

  /// What messages call the model.
  std::string name;
  /// Those of its files that are mapped.
  io::Reading::Files files;
  graph::Module module;
  /// Nothing for another format.
  std::optional<onnx::Document> document;
  std::optional<Optimization> optimization;
};

Model Model::load(const std::filesystem::path& path) {
  io::Reading reading;
  const auto file = guarded([&] { return io::FileLoader().load(path); });
  const auto state = std::make_shared<State>();
  state->name = path.string();
  state->module.storage.push_back(file);
  reading.run([&] { about(state->name, [&] { state->read(file->text(), path); }); });
  state->files = reading.files();
  return Model(state);
}

Model Model::from_bytes(std::string bytes) {
  const auto state = std::make_shared<State>();
  state->name = "the model";
  about(state->name, [&] { state->read(state->module.keep(std::move(bytes)), std::nullopt); });
  return Model(state);
}

std::vector<Port> Model::inputs() const {
  return ports_of(state_->module, state_->module.main.inputs);
}

std::vector<Port> Model::outputs() const {
  return ports_of(state_->module, state_->module.main.outputs);
}

void Model::check_runnable() const {
  state_->with_files([&] { graph::check_runnable(state_->module); });
}

std::map<std::string, ModelOutput> Model::run(const std::map<std::string, View>& inputs,
                                              const RunOptions& options) const {
  const graph::Module& module = state_->module;
  graph::Engine engine = {.reference = options.reference};
  if (options.executor != nullptr) engine.executor = options.executor;
  return state_->with_files([&] {
    const std::vector<graph::Tensor> results = graph::interpret(module, inputs, engine);
    std::map<std::string, ModelOutput> outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      outputs.emplace(module.values[module.main.outputs[i]].name,
                      ModelOutput{results[i].view_to_fill(), results[i].buffer});
    }
    return outputs;
  });
}

std::string Model::inspect(InspectFormat format) const {
  return state_->with_files([&] {
    const graph::Report report(state_->module, passes::patterns_of(state_->module));
    if (format == InspectFormat::json) return graph::to_json(report);
    return format == InspectFormat::dot ? graph::to_dot(report) : graph::to_text(report);
  });
}

Model Model::convert(const ConvertOptions& options) const {
  return state_->with_files([&] {
    graph::check_runnable(state_->module);
    if (state_->document &&
        options.opset.value_or(state_->document->opset) == state_->document->opset)
      return *this;
    const auto state = std::make_shared<State>();
    state->name = state_->name;
    state->read(state->module.keep(onnx::convert(state_->module, options.opset)), std::nullopt);
    return Model(state);
  });
}

Model Model::optimize(const OptimizeOptions& options) const {
  const std::optional<onnx::Document>& document = state_->document;
  if (!document) return convert({options.opset}).optimize(options);
  return state_->with_files([&] {
    if (document->has_training) {
      fail(ErrorCode::unsupported_op,
           "it has training graphs, which may read any value and change any weight");
    }
    const auto state = std::make_shared<State>(*state_);
    onnx::Document& own = state->document.emplace(*document);
    if (options.opset) onnx::raise_opset(own, state->module, *options.opset);
    state->optimization = passes::optimize(state->module, onnx::Vocabulary(own), options);
    return Model(state);
  });
}

std::optional<Optimization> Model::optimization() const { return state_->optimization; }

void Model::save(const std::filesystem::path& path) const {
  const std::optional<onnx::Document>& document = state_->document;
  if (!document) return convert().save(path);
  guarded([&] {
    io::Reading(state_->files).run_delivering([&] { onnx::save(*document, state_->module, path); });
  });
}

std::string Model::to_bytes() const {
  const std::optional<onnx::Document>& document = state_->document;
  if (!document) return convert().to_bytes();
  return state_->with_files([&] { return onnx::to_bytes(*document, state_->module); });
}

}  // namespace tenfold
