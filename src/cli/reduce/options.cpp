#include "cli/reduce/options.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "cli/common_options.hpp"
#include "core/fail.hpp"
#include "core/op_table.hpp"
#include "core/selection.hpp"
#include "core/text.hpp"

namespace tenfold::cli {
namespace {

/// The canonical path, or the given one if that fails. Opening the file then reports the error.
std::filesystem::path place_of(const std::string& file) {
  std::error_code error;
  auto place = std::filesystem::weakly_canonical(std::filesystem::absolute(file, error), error);
  if (error) place = file;
  return place;
}

/// An integer stays one, since a double cannot hold every int64.
Scalar scalar_in(const std::string& text, const char* option) {
  if (std::int64_t number = 0; read_number(text, number)) return number;
  if (std::uint64_t number = 0; read_number(text, number)) return number;
  if (double number = 0; read_number(text, number)) return number;
  throw CLI::ValidationError(option, in_quotes(text) + " is not a number");
}

/// CLI11 would read "" as 0, and round twice by way of a long double. Hexadecimal is exact.
CLI::Validator real() {
  const auto check = [](std::string& text) -> std::string {
    double value = 0;
    if (!read_number(text, value)) return in_quotes(text) + " is not a number";
    text = formatted("{:a}", value);
    return {};
  };
  return {check, ""};
}

/// Whether the command takes the op, but not in a list.
bool stands_alone(const OpRow& row) {
  return row.epilogue == Epilogue::none && !reduces_one_operand(row);
}

std::vector<std::string_view> ops_that_stand_alone() {
  std::vector<std::string_view> names;
  for (const OpRow& row : op_table()) {
    if (stands_alone(row)) names.push_back(row.name);
  }
  return names;
}

std::vector<Op> parse_ops(const std::string& list) {
  std::vector<Op> ops;
  for (std::size_t start = 0; start <= list.size();) {
    const std::string name = list.substr(start, list.find(',', start) - start);
    start += name.size() + 1;
    const auto row = std::ranges::find(op_table(), name, &OpRow::name);
    if (row == op_table().end()) {
      fail(ErrorCode::invalid_argument, "unknown op {}; the ops are {}\nAnd, each by itself: {}",
           in_quotes(name), joined(ops_of_one_array()), joined(ops_that_stand_alone()));
    }
    if (stands_alone(*row) && name == list) return {row->op};
    if (stands_alone(*row) && !selects(*row))
      fail(ErrorCode::invalid_argument, "{} cannot share a reading with other ops", name);
    ops.push_back(parse_op_of_one_array(name));
  }
  return ops;
}

void add_side_operand(CLI::App& command, SideOperand& operand, const std::string& help) {
  CLI::Option* file =
      command.add_option(operand.option, operand.path, help)->type_name("FILE")->check(not_empty());
  command
      .add_option(operand.tensor_option(), operand.tensor, "Which one, if that file holds several")
      ->type_name("NAME")
      ->needs(file);
}

void add_order_options(CLI::App& command, ReduceArguments& arguments) {
  command
      .add_option("-q,--q", arguments.q,
                  "Quantiles from 0 to 1, or percentiles from 0 to 100; several give a first axis")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->transform(real());
  command
      .add_option("--method", arguments.method,
                  "For a quantile, one of NumPy's: " + joined(quantile_methods()))
      ->check(one_of(parse_quantile_method));
  command
      .add_option("-k,--k", arguments.k,
                  "top_k: how many elements to give, along one axis (default: the last)")
      ->transform(decimal());
  command.add_flag("--smallest", arguments.smallest, "top_k: give the least elements");
  command.add_flag("--unsorted", arguments.unsorted,
                   "top_k: give them in the order of their indices, instead of best first");
}

void check_order_options(const ReduceArguments& arguments, const OpRow& row) {
  const bool takes_q = row.options.has(Option::q);
  const bool takes_k = row.options.has(Option::k);
  if (takes_q && arguments.q.empty()) throw CLI::RequiredError("--q");
  if (takes_k && !arguments.k) throw CLI::RequiredError("--k");
  if (!takes_q && (!arguments.q.empty() || arguments.method != "linear"))
    throw CLI::ValidationError("--q and --method", "only the quantiles and percentiles take them");
  if (!takes_k && (arguments.k || arguments.smallest || arguments.unsorted))
    throw CLI::ValidationError("--k, --smallest and --unsorted", "only top_k takes them");
  if (takes_q && arguments.weights.path &&
      parse_quantile_method(arguments.method) != QuantileMethod::inverted_cdf)
    throw CLI::ValidationError("--weights",
                               "a quantile takes them only with --method inverted_cdf");
  try {
    if (takes_q) static_cast<void>(Selection(row, {.q = arguments.q}));
  } catch (const Error& error) {
    throw CLI::ValidationError("--q", error.what());
  }
}

void add_bin_options(CLI::App& command, ReduceArguments& arguments) {
  CLI::Option* bins =
      command.add_option("--bins", arguments.bins, "histogram: how many even bins (default: 10)")
          ->transform(decimal());
  CLI::Option* range =
      command
          .add_option("--range", arguments.range,
                      "histogram: the outer edges (default: the least and the greatest element)")
          ->type_name("LOW,HIGH")
          ->allow_extra_args(false)
          ->delimiter(',')
          ->transform(real());
  const auto read_edges = [&arguments](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) arguments.edges.push_back(scalar_in(text, "--edges"));
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--edges", read_edges, "histogram: all the edges, with commas between them")
      ->type_name("NUMBERS")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->excludes(bins, range);
  command.add_option("--minlength", arguments.minlength, "bincount: give at least so many bins")
      ->transform(decimal())
      ->check(CLI::NonNegativeNumber);
}

void check_bin_options(const ReduceArguments& arguments, const OpRow& row) {
  if (!row.options.has(Option::edges) &&
      (arguments.bins || !arguments.range.empty() || !arguments.edges.empty()))
    throw CLI::ValidationError("--bins, --range and --edges", "only histogram takes them");
  if (!arguments.range.empty() && arguments.range.size() != 2)
    throw CLI::ValidationError("--range", "give two numbers, with a comma between them");
  if (arguments.minlength && !row.options.has(Option::bins))
    throw CLI::ValidationError("--minlength", "only bincount takes it");
}

void check_options_suit_ops(const ReduceArguments& arguments) {
  const std::vector<Op>& ops = arguments.ops;
  const OpRow& first = row_of(ops[0]);
  const auto reads = [&](Option option) { return is_read_by(ops, option); };
  if (arguments.last && !reads(Option::last))
    throw CLI::ValidationError("--last", "only the ops that give an index take it");
  if (arguments.initial && !reads(Option::initial))
    throw CLI::ValidationError(
        "--initial", "only the minima and maxima take it, or a sum or a product by itself");
  if (arguments.correction != 0 && !reads(Option::correction))
    throw CLI::ValidationError("--correction and --ddof",
                               "only the variances, standard deviations and covariances take them");
  if (!std::isfinite(arguments.correction))
    throw CLI::ValidationError("--correction and --ddof", "the number must be finite");
  if (arguments.mean.path && !reads(Option::mean))
    throw CLI::ValidationError("--mean",
                               "only var, std, nanvar and nanstd take it, and not in a list");
  if (arguments.weights.path && !is_weighted(first) && !reads(Option::q) && !reads(Option::weight))
    throw CLI::ValidationError(
        "--weights",
        "only average, nanaverage, the quantiles and the percentiles take them, or by itself a "
        "variance, a statistic of two series or a histogram");
  if (static_cast<int>(arguments.other.path.has_value()) +
          static_cast<int>(arguments.first.path.has_value()) !=
      static_cast<int>(first.second == SecondOperand::partner))
    throw CLI::ValidationError("--other and --x",
                               "an op of two arrays needs one of them, and no other op takes them");
  if (arguments.scale && !reads(Option::scale))
    throw CLI::ValidationError("--scale", "only the median absolute deviation takes it");
  check_bin_options(arguments, first);
  if (arguments.returned && !reads(Option::returned))
    throw CLI::ValidationError("--returned", "only average and nanaverage take it");
  if (arguments.unbiased && !reads(Option::unbiased))
    throw CLI::ValidationError("--unbiased", "only skew, kurtosis and their nan forms take it");
  if (arguments.pearson && !reads(Option::pearson))
    throw CLI::ValidationError("--pearson", "only kurtosis and nankurtosis take it");
  check_order_options(arguments, first);
}

void check_outputs(const ReduceArguments& arguments) {
  const std::vector<std::string>& outputs = arguments.outputs;
  std::size_t results = arguments.returned ? 1 : 0;
  for (const Op op : arguments.ops) results += row_of(op).results;
  // A histogram's edges are written only if they are given a file.
  if (row_of(arguments.ops[0]).options.has(Option::edges) && outputs.size() > 1) ++results;
  std::set<std::filesystem::path> places;
  for (const std::string& path : outputs) places.insert(place_of(path));
  if (!outputs.empty() && (outputs.size() != results || places.size() != results)) {
    throw CLI::ValidationError(
        "-o",
        formatted("{} needs {}", arguments.op_names,
                  results == 1   ? "one file"
                  : results == 2 ? "two different files: give -o twice"
                                 : formatted("{} different files: give -o for each", results)));
  }
  // A result may take the place of the input that it came from, but is no successor to these.
  for (const SideOperand* operand : {&arguments.where, &arguments.weights, &arguments.mean,
                                     &arguments.other, &arguments.first}) {
    if (operand->path && places.contains(place_of(*operand->path))) {
      throw CLI::ValidationError(
          "-o", formatted("it would replace {}, which {} reads", *operand->path, operand->option));
    }
  }
}

}  // namespace

void add_reduce(CLI::App& app, ReduceArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("reduce", "Reduce a tensor of a .npy, .npz, .safetensors or model file");
  command
      ->add_option(
          "OP", arguments.op_names,
          "One of these, or several with commas between them: " + joined(ops_of_one_array()) +
              ". Or just one of these: " + joined(ops_that_stand_alone()))
      ->required()
      ->check(one_of(parse_ops));
  command
      ->add_option("FILE", arguments.inputs,
                   "The array, or its shards along axis 0; it may be larger than memory")
      ->required()
      ->check(not_empty());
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
  command
      ->add_option_function<std::string>(
          "--dtype", [&arguments](const std::string& name) { arguments.dtype = parse_dtype(name); },
          "The result's type, such as float64")
      ->check(one_of(parse_dtype));
  command
      ->add_option_function<std::string>(
          "--initial",
          [&arguments](const std::string& text) {
            arguments.initial = scalar_in(text, "--initial");
          },
          "Minima, maxima, sums and products: one more element for each result")
      ->type_name("NUMBER");
  command->add_flag("--last", arguments.last,
                    "The ops that give an index: give the last of equal elements");
  CLI::Option* correction = command
                                ->add_option("--correction,--ddof", arguments.correction,
                                             "var, std and their kin: divide by the count less "
                                             "this (default: 0, but 1 for a covariance)")
                                ->transform(real());
  add_side_operand(*command, arguments.where,
                   "Bools that broadcast to the input: only elements where they are true count");
  add_side_operand(*command, arguments.mean, "var, std and their kin: measure from this mean");
  add_side_operand(*command, arguments.weights,
                   "The elements' weights: for average, variances, two series, histograms, and "
                   "quantiles by inverted_cdf");
  add_side_operand(*command, arguments.other, "An op of two arrays: the second, or y");
  add_side_operand(*command, arguments.first, "The same, but this is x, and the input is y");
  command->add_option("--scale", arguments.scale, "median_abs_deviation: divide by this")
      ->transform(real());
  add_bin_options(*command, arguments);
  command->add_flag("--returned", arguments.returned,
                    "average and nanaverage: give the sum of the weights as a second result");
  command->add_flag("--unbiased", arguments.unbiased,
                    "skew and kurtosis: correct for the bias of a sample");
  command->add_flag("--pearson", arguments.pearson,
                    "kurtosis: give 3 for a normal distribution, instead of 0");
  add_order_options(*command, arguments);
  add_threads(*command, arguments.threads);
  command
      ->add_option("-o,--output", arguments.outputs,
                   "Write a .npy file instead of printing; give one for each result")
      ->allow_extra_args(false)
      ->check(not_empty())
      ->check(named_for(kNpyOutput));
  command->callback([&arguments, correction] {
    arguments.ops = parse_ops(arguments.op_names);
    if (correction->count() == 0) arguments.correction = row_of(arguments.ops[0]).usual_correction;
    check_options_suit_ops(arguments);
    check_outputs(arguments);
    run_reduce(arguments);
    for (const std::string& path : arguments.outputs) note_unusual_name(path, kNpyOutput);
  });
}

}  // namespace tenfold::cli
