#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <sstream>
#include <string>

#include "cli/common_options.hpp"
#include "cli/compare_command.hpp"
#include "cli/describe_command.hpp"
#include "cli/model_commands.hpp"
#include "cli/output_names.hpp"
#include "cli/print.hpp"
#include "cli/reduce/options.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/onnx/convert.hpp"
#include "formats/zip/zip.hpp"
#include "io/new_file.hpp"
#include "io/reading.hpp"
#include "passes/optimize.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

void add_onnx_output(CLI::App& command, std::string& path) {
  command.add_option("-o,--output", path, "The file to write")
      ->type_name("OUT.onnx")
      ->required()
      ->check(not_empty())
      ->check(named_for(kOnnxOutput));
}

void add_describe(CLI::App& app, DescribeArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("describe", "Show what tensors a file holds, and whether any is NaN");
  command
      ->add_option(
          "PATH", arguments.files,
          ".npy, .npz, .safetensors or the index of several, a folder of those, or a model")
      ->required()
      ->check(not_empty());
  command->add_flag("--json", arguments.json, "Print JSON, for scripts");
  command->add_option("--match", arguments.match, "Only tensors whose names fit, such as '*.bias'")
      ->type_name("GLOB");
  command->add_flag("--check", arguments.check,
                    "Exit with 1 if a tensor has a NaN or an infinity, or cannot be read");
  command
      ->add_option("--against", arguments.against, "Show how far each tensor is from the one there")
      ->type_name("OTHER")
      ->check(not_empty());
  add_threads(*command, arguments.threads);
  command->callback([&arguments] { run_describe(arguments); });
}

void add_inspect(CLI::App& app, InspectArguments& arguments) {
  CLI::App* command = app.add_subcommand("inspect", "List the reductions in a model");
  command->add_option("MODEL", arguments.model, "The model's file")->required();
  CLI::Option* json = command->add_flag("--json", arguments.json, "Print JSON, for scripts");
  command->add_flag("--dot", arguments.dot, "Print the graph for Graphviz")->excludes(json);
  command->callback([&arguments] { run_inspect(arguments); });
}

void add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("run", "Run a graph of reductions and the ops around them");
  command->add_option("MODEL", arguments.model, "The model's file")->required();
  command->add_option("--input", arguments.inputs, "An input; repeat it for more")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false);
  command->add_flag("--reference", arguments.reference, "Reduce with the slow reference code");
  add_threads(*command, arguments.threads);
  command->add_option("-o,--output", arguments.folder, "The folder for <output name>.npy")
      ->type_name("DIR")
      ->required()
      ->check(not_empty());
  command->callback([&arguments] { run_model(arguments); });
}

void add_optimize(CLI::App& app, OptimizeArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("optimize", "Remove, merge and fuse the reductions in an ONNX model");
  command->add_option("IN.onnx", arguments.input, "The model")->required();
  add_onnx_output(*command, arguments.output);
  CLI::Option* names =
      command
          ->add_option("--passes", arguments.passes,
                       "The passes to run; 'default' and 'all' name several")
          ->type_name("P,...")
          ->allow_extra_args(false)
          ->delimiter(',')
          ->transform([](const std::string& name) { return CLI::detail::trim_copy(name); })
          ->check(one_of(passes::check_pass_name));
  command
      ->add_flag("--portable", arguments.portable,
                 "Instead, re-spell each reduction as all engines read alike")
      ->excludes(names);
  command->add_option("--opset", arguments.opset, "First raise the whole model to this opset")
      ->transform(decimal())
      ->check(CLI::Range(onnx::kOldestWrittenOpset, onnx::kNewestOpset));
  std::string listing = "Passes:";
  for (const PassInfo& pass : optimizer_passes()) {
    listing += formatted("\n  {:18}{}{}", pass.name, pass.summary,
                         pass.on_by_default ? "" : " (off by default)");
  }
  command->footer(listing);
  command->callback([&arguments] {
    run_optimize(arguments);
    note_unusual_name(arguments.output, kOnnxOutput);
  });
}

void add_convert(CLI::App& app, ConvertArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("convert", "Write a model that Tenfold can run as standard ONNX");
  command->add_option("MODEL", arguments.input, "The model's file")->required();
  add_onnx_output(*command, arguments.output);
  command
      ->add_option(
          "--opset", arguments.opset,
          "ONNX's opset (default: an ONNX model's own, or else the first from 18 that has the ops)")
      ->transform(decimal())
      ->check(CLI::Range(onnx::kOldestWrittenOpset, onnx::kNewestOpset));
  command->callback([&arguments] {
    run_convert(arguments);
    note_unusual_name(arguments.output, kOnnxOutput);
  });
}

void print_info() {
  const std::string_view in_use = instruction_set();
  fmt::print("version: {}\ninstruction set: {} (available: {})\nthreads: {}\ncuda: {}\n", version(),
             in_use, joined(available_instruction_sets()), get_num_threads(), cuda_status());
  const auto print_part = [](const char* name, bool is_built, const char* how_to_get_it) {
    fmt::print("{}: {}\n", name, is_built ? "built" : formatted("left out; {}", how_to_get_it));
  };
  print_part(".npz reader", zip::is_available(), zip::kHowToGetIt);
  print_part("ONNX Runtime plugin", TENFOLD_HAS_ONNXRUNTIME_PLUGIN != 0,
             "install Tenfold again with pip and a network, or set the CMake option "
             "TENFOLD_ONNXRUNTIME_ROOT to a copy of ONNX Runtime 1.24 or later");
}

int run(int argc, char** argv) {
  CLI::App app("Tenfold folds tensors along axes: accurately, reproducibly and fast.", "tenfold");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  ReduceArguments reduce;
  DescribeArguments describe;
  InspectArguments inspect;
  RunArguments run;
  OptimizeArguments optimize;
  ConvertArguments convert;
  add_describe(app, describe);
  add_reduce(app, reduce);
  add_inspect(app, inspect);
  add_run(app, run);
  add_optimize(app, optimize);
  add_convert(app, convert);
  app.add_subcommand("compare", "Time a model with and without Tenfold, and compare the outputs");
  if (argc > 1 && std::string_view(argv[1]) == "compare")
    compare_in_python({argv + 2, argv + argc});
  app.add_subcommand("info", "Show the version, instruction set, threads and back ends")
      ->callback(&print_info);
  try {
    const auto is_named = [&](const CLI::App* command) { return command->check_name(argv[1]); };
    if (argc > 1 && argv[1][0] != '-' && app.get_subcommands(is_named).empty()) {
      throw CLI::ValidationError(formatted("unknown command '{}'", argv[1]));
    }
    io::Reading().run_delivering([&] { app.parse(argc, argv); });
  } catch (const CLI::ParseError& error) {
    // CLI11 also throws for --help and --version, whose text is the command's output.
    std::ostringstream text;
    if (app.exit(error, text) != 0) return kBadUsage;
    print_text(text.str());
    return 0;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  return 0;
}

void clean_up_and_end(int signal) {
  io::NewFile::remove_unfinished();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  // A limit on file size then shows as a failed write.
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGBUS}) {
    if (std::signal(signal, &clean_up_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace
}  // namespace tenfold::cli

int main(int argc, char** argv) {
  tenfold::cli::handle_signals();
  try {
    const int status = tenfold::cli::run(argc, argv);
    if (std::fflush(stdout) != 0) tenfold::io::fail_with_errno("standard output", "write");
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("tenfold: out of memory\n", stderr);
  } catch (const std::exception& error) {
    tenfold::cli::print_message(error.what());
  }
  return tenfold::cli::kBadInput;
}
