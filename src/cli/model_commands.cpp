#include "cli/model_commands.hpp"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <list>

#include "cli/print.hpp"
#include "core/fail.hpp"
#include "formats/npy/npy.hpp"
#include "graph/compute.hpp"
#include "graph/elements.hpp"
#include "io/new_file.hpp"
#include "tenfold/model.hpp"

namespace tenfold::cli {
namespace {

namespace fs = std::filesystem;

/// `.npy` has no bfloat16, so float32 stands in for it both ways.
graph::Tensor converted(const View& view, DType dtype) {
  const graph::Engine engine;
  return graph::Compute(engine).cast(graph::tensor_of(view, *engine.executor), dtype);
}

class Inputs {
 public:
  explicit Inputs(const Model& model) : ports_(model.inputs()) {}

  void add(const std::string& argument) {
    const auto [name, path] = split(argument);
    View view = npy::read(files_.emplace_back(path).bytes(), path).view();
    const auto port = std::ranges::find(ports_, name, &Port::name);
    if (port != ports_.end() && port->dtype == DType::bfloat16 && view.dtype == DType::float32) {
      view = rounded_.emplace_back(converted(view, DType::bfloat16)).view();
    }
    if (!views_.emplace(name, view).second)
      fail(ErrorCode::invalid_argument, "the input {} is given twice", in_quotes(name));
  }

  [[nodiscard]] const std::map<std::string, View>& views() const { return views_; }

 private:
  /// Both a name and a path may have "=" in them, so the model's own names decide.
  [[nodiscard]] std::pair<std::string, std::string> split(const std::string& argument) const {
    std::size_t cut = 0;
    for (const Port& port : ports_) {
      if (argument.starts_with(port.name + "=")) cut = std::max(cut, port.name.size());
    }
    if (cut == 0) cut = argument.find('=');
    if (cut != std::string::npos) return {argument.substr(0, cut), argument.substr(cut + 1)};
    if (std::ranges::count(ports_, false, &Port::has_default) != 1) {
      fail(ErrorCode::invalid_argument,
           "--input {} does not say which input it is: write NAME=FILE.npy", argument);
    }
    return {std::ranges::find(ports_, false, &Port::has_default)->name, argument};
  }

  std::vector<Port> ports_;
  std::list<io::MappedFile> files_;
  std::vector<graph::Tensor> rounded_;
  std::map<std::string, View> views_;
};

/// A name too long for a file is cut, and marked with its place among the outputs.
std::string file_name_of(const std::string& name, std::size_t place) {
  constexpr std::size_t kLongest = 251;
  std::string encoded;
  for (const unsigned char byte : name) {
    const bool plain =
        std::isalnum(byte) != 0 || byte == '_' || byte == '-' || byte == '.' || byte == '~';
    encoded += plain ? std::string(1, static_cast<char>(byte)) : formatted("%{:02X}", byte);
  }
  if (encoded.size() > kLongest) encoded = formatted("{:.200}+{}", encoded, place);
  return encoded + ".npy";
}

void write_array(io::NewFile& file, const View& view) {
  const graph::Tensor tensor =
      converted(view, view.dtype == DType::bfloat16 ? DType::float32 : view.dtype);
  file.append(npy::header_of({tensor.dtype, tensor.shape}));
  file.append({reinterpret_cast<const char*>(tensor.data), tensor.bytes()});
  file.finish();
}

}  // namespace

void run_inspect(const InspectArguments& arguments) {
  const Model model = Model::load(arguments.model);
  print_text(model.inspect(arguments.json  ? InspectFormat::json
                           : arguments.dot ? InspectFormat::dot
                                           : InspectFormat::text));
}

void run_model(const RunArguments& arguments) {
  set_num_threads(arguments.threads);
  const Model model = Model::load(arguments.model);
  model.check_runnable();
  Inputs inputs(model);
  for (const std::string& argument : arguments.inputs) inputs.add(argument);
  const std::map<std::string, ModelOutput> outputs =
      model.run(inputs.views(), {.reference = arguments.reference});

  std::error_code error;
  fs::create_directories(arguments.folder, error);
  if (error)
    fail(ErrorCode::io, "{}: cannot make it a folder: {}", arguments.folder, error.message());
  // No file is replaced until all are written.
  std::list<io::NewFile> files;
  std::string written;
  for (const Port& port : model.outputs()) {
    const fs::path path = fs::path(arguments.folder) / file_name_of(port.name, files.size());
    const View view = outputs.at(port.name).view;
    write_array(files.emplace_back(path), view);
    written += formatted("{}: {} {}\n", path.string(), name_of(view.dtype), to_string(view.shape));
  }
  for (io::NewFile& file : files) file.commit();
  print_text(written);
}

void run_convert(const ConvertArguments& arguments) {
  Model::load(arguments.input).convert({arguments.opset}).save(arguments.output);
}

void run_optimize(const OptimizeArguments& arguments) {
  OptimizeOptions options = {.portable = arguments.portable, .opset = arguments.opset};
  if (!arguments.passes.empty()) options.passes = arguments.passes;
  const Model optimized = Model::load(arguments.input).optimize(options);
  optimized.save(arguments.output);
  const Optimization done = optimized.optimization().value_or(Optimization());
  if (arguments.opset) print_text(formatted("opset: {}\n", *arguments.opset));
  for (const auto& [pass, count] : done.rewrites) {
    if (count > 0) print_text(formatted("{}: {} rewrite{}\n", pass, count, count == 1 ? "" : "s"));
  }
  print_text(formatted("nodes: {} before, {} after\n", done.nodes_before, done.nodes_after));
  for (const std::string& message : done.left) print_text(formatted("left: {}\n", message));
  for (const std::string& message : done.not_portable) {
    std::fputs(formatted("tenfold: {}: not re-spelled: {}\n", arguments.input, message).c_str(),
               stderr);
  }
}

}  // namespace tenfold::cli
