#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <new>
#include <set>
#include <string>

#include "cli/describe_command.hpp"
#include "cli/model_commands.hpp"
#include "cli/output_names.hpp"
#include "cli/reduce_command.hpp"
#include "core/fail.hpp"
#include "core/op_table.hpp"
#include "core/selection.hpp"
#include "core/text.hpp"
#include "formats/onnx/convert.hpp"
#include "formats/zip/zip.hpp"
#include "io/new_file.hpp"
#include "passes/optimize.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

/// Accepts the names that `parse` does, and gives its message for any other.
template <class Parse>
CLI::Validator one_of(Parse parse) {
  const auto check = [parse](const std::string& name) -> std::string {
    try {
      parse(name);
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  };
  return {check, ""};
}

std::filesystem::path place_of(const std::string& file) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(file));
}

/// False unless all of the text is one number that fits.
template <class Number>
bool read_number(const std::string& text, Number& number) {
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end;
}

/// CLI11 would read "010" as octal, and saturate a number that is too long.
CLI::Validator decimal() {
  const auto check = [](std::string& text) -> std::string {
    std::int64_t value = 0;
    if (!read_number(text, value)) return "'" + text + "' is not an integer";
    text = std::to_string(value);
    return {};
  };
  return {check, ""};
}

/// An integer stays one, since a double cannot hold every int64.
Scalar scalar_in(const std::string& text) {
  if (std::int64_t number = 0; read_number(text, number)) return number;
  if (std::uint64_t number = 0; read_number(text, number)) return number;
  if (double number = 0; read_number(text, number)) return number;
  throw CLI::ValidationError("--initial", in_quotes(text) + " is not a number");
}

CLI::Validator not_empty() {
  return {[](const std::string& path) { return path.empty() ? "the path is empty" : ""; }, ""};
}

CLI::Validator named_for(const OutputFormat& format) {
  return one_of([&format](const std::string& path) { check_output_name(path, format); });
}

void add_threads(CLI::App& command, int& threads) {
  command
      .add_option("--threads", threads,
                  "Threads to use (default: TENFOLD_NUM_THREADS, or the usable CPUs)")
      ->transform(decimal())
      ->check(CLI::Range(1, max_threads));
}

void add_onnx_output(CLI::App& command, std::string& path) {
  command.add_option("-o,--output", path, "The file to write")
      ->type_name("OUT.onnx")
      ->required()
      ->check(not_empty())
      ->check(named_for(kOnnxOutput));
}

std::vector<std::string_view> order_statistics() {
  std::vector<std::string_view> names;
  for (const OpRow& row : op_table()) {
    if (selects(row)) names.push_back(row.name);
  }
  return names;
}

void add_order_options(CLI::App& command, ReduceArguments& arguments) {
  command
      .add_option("-q,--q", arguments.q,
                  "Quantiles from 0 to 1, or percentiles from 0 to 100; several give a first axis")
      ->allow_extra_args(false)
      ->delimiter(',');
  command
      .add_option("--method", arguments.method,
                  "For a quantile, one of NumPy's: " + joined(quantile_methods()))
      ->check(one_of(parse_quantile_method));
  command
      .add_option("-k,--k", arguments.k,
                  "top_k: how many elements to give, along one axis (default: the last)")
      ->transform(decimal());
  command.add_flag("--smallest", arguments.smallest, "top_k: give the least elements");
}

void check_order_options(const ReduceArguments& arguments, const OpRow& row) {
  const bool takes_q = parameter_of(row) == Parameter::q;
  const bool takes_k = parameter_of(row) == Parameter::k;
  if (takes_q && arguments.q.empty()) throw CLI::RequiredError("--q");
  if (takes_k && !arguments.k) throw CLI::RequiredError("--k");
  if (!takes_q && (!arguments.q.empty() || arguments.method != "linear"))
    throw CLI::ValidationError("--q and --method", "only the quantiles and percentiles take them");
  if (!takes_k && (arguments.k || arguments.smallest))
    throw CLI::ValidationError("--k and --smallest", "only top_k takes them");
  try {
    if (takes_q) static_cast<void>(Selection(row, {.q = arguments.q}));
  } catch (const Error& error) {
    throw CLI::ValidationError("--q", error.what());
  }
}

void add_reduce(CLI::App& app, ReduceArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("reduce", "Reduce an array in a .npy, .npz or .safetensors file");
  command
      ->add_option(
          "OP", arguments.ops,
          "One of these, or several with commas between them: " + joined(ops_of_one_array()) +
              ". Or one order statistic: " + joined(order_statistics()))
      ->required()
      ->check(one_of(parse_ops));
  command
      ->add_option("IN.npy", arguments.inputs,
                   "The array, or its shards along axis 0; it may be larger than memory")
      ->required();
  command->add_option("--tensor", arguments.tensor, "Which one, if the files hold several")
      ->type_name("NAME");
  CLI::Option* axis = command
                          ->add_option("--axis", arguments.axes,
                                       "An axis to reduce; repeat it for more (default: all)")
                          ->allow_extra_args(false)
                          ->delimiter(',')
                          ->transform(decimal());
  command
      ->add_flag("--no-axes", arguments.no_axes,
                 "Reduce no axis: only apply the element-wise steps")
      ->excludes(axis);
  command->add_flag("--keepdims", arguments.keepdims, "Keep the reduced axes, with extent 1");
  command->add_option("--dtype", arguments.dtype, "The result's type, such as float64")
      ->check(one_of(parse_dtype));
  command
      ->add_option_function<std::string>(
          "--initial",
          [&arguments](const std::string& text) { arguments.initial = scalar_in(text); },
          "The minima and maxima: one more element for each result")
      ->type_name("NUMBER");
  command->add_flag("--last", arguments.last,
                    "The ops that give an index: give the last of equal elements");
  command->add_option("--correction", arguments.correction,
                      "var, std and their kin: divide by the count less this (default: 0)");
  add_order_options(*command, arguments);
  add_threads(*command, arguments.threads);
  command
      ->add_option("-o,--output", arguments.outputs,
                   "Write a .npy file instead of printing; give one for each result")
      ->allow_extra_args(false)
      ->check(not_empty())
      ->check(named_for(kNpyOutput));
  command->callback([&arguments] {
    const std::vector<Op> ops = parse_ops(arguments.ops);
    const auto reads = [&](Parameter parameter) {
      return std::ranges::any_of(ops, [&](Op op) { return parameter_of(row_of(op)) == parameter; });
    };
    if (arguments.last && !reads(Parameter::last))
      throw CLI::ValidationError("--last", "only the ops that give an index take it");
    if (arguments.initial && !reads(Parameter::initial))
      throw CLI::ValidationError("--initial", "only the minima and maxima take it");
    if (arguments.correction != 0 && !reads(Parameter::correction))
      throw CLI::ValidationError("--correction",
                                 "only the variances and standard deviations take it");
    check_order_options(arguments, row_of(ops[0]));
    const std::vector<std::string>& outputs = arguments.outputs;
    std::size_t results = 0;
    for (const Op op : ops) results += row_of(op).results;
    std::set<decltype(place_of(""))> places;
    for (const std::string& path : outputs) places.insert(place_of(path));
    if (!outputs.empty() && (outputs.size() != results || places.size() != results)) {
      throw CLI::ValidationError(
          "-o",
          formatted("{} needs {}", arguments.ops,
                    results == 1   ? "one file"
                    : results == 2 ? "two different files: give -o twice"
                                   : formatted("{} different files: give -o for each", results)));
    }
    run_reduce(arguments);
    for (const std::string& path : outputs) note_unusual_name(path, kNpyOutput);
  });
}

void add_describe(CLI::App& app, DescribeArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("describe", "Show what tensors a file holds, and whether any is NaN");
  command
      ->add_option("FILE", arguments.files,
                   ".npy, .npz, .safetensors or the index of several, or a model")
      ->required();
  command->add_flag("--json", arguments.json, "Print JSON, for scripts");
  command->add_option("--match", arguments.match, "Only tensors whose names fit, such as '*.bias'")
      ->type_name("GLOB");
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
  app.add_subcommand("info", "Show the version, instruction set, threads and back ends")
      ->callback(&print_info);
  try {
    const auto is_named = [&](const CLI::App* command) { return command->check_name(argv[1]); };
    if (argc > 1 && argv[1][0] != '-' && app.get_subcommands(is_named).empty()) {
      throw CLI::ValidationError(formatted("unknown command '{}'", argv[1]));
    }
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  if (std::fflush(stdout) != 0) io::fail_with_errno("standard output", "write");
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
    return tenfold::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("tenfold: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tenfold: %s\n", error.what());
  }
  return tenfold::cli::kBadInput;
}
