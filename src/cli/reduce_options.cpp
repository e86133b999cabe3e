#include "cli/reduce_options.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "cli/common_options.hpp"
#include "core/op_table.hpp"
#include "core/selection.hpp"
#include "core/text.hpp"

namespace tenfold::cli {
namespace {

std::filesystem::path place_of(const std::string& file) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(file));
}

/// An integer stays one, since a double cannot hold every int64.
Scalar scalar_in(const std::string& text) {
  if (std::int64_t number = 0; read_number(text, number)) return number;
  if (std::uint64_t number = 0; read_number(text, number)) return number;
  if (double number = 0; read_number(text, number)) return number;
  throw CLI::ValidationError("--initial", in_quotes(text) + " is not a number");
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

}  // namespace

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

}  // namespace tenfold::cli
