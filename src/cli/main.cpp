#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <string>

#include "cli/reduce_command.hpp"
#include "core/op_table.hpp"
#include "core/text.hpp"
#include "io/mapped_file.hpp"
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

/// CLI11 would read "010" as octal, and saturate a number that is too long.
CLI::Validator decimal() {
  const auto check = [](std::string& text) -> std::string {
    std::int64_t value = 0;
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end) return "'" + text + "' is not an integer";
    text = std::to_string(value);
    return {};
  };
  return {check, ""};
}

CLI::App* add_reduce(CLI::App& app, ReduceArguments& arguments) {
  std::string ops = "One of:";
  for (const OpRow& row : op_table()) ops.append(" ").append(row.name);

  CLI::App* command = app.add_subcommand("reduce", "Reduce the array in a .npy file");
  command->add_option("OP", arguments.op, ops)->required()->check(one_of(parse_op));
  command->add_option("IN.npy", arguments.input, "The array; it may be larger than memory")
      ->required();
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
  command->add_flag("--last", arguments.last, "argmin, argmax: give the last of equal elements");
  command->add_option("--threads", arguments.threads, "Threads to use (default: the usable CPUs)")
      ->transform(decimal())
      ->check(CLI::Range(1, max_threads));
  command->add_option("-o,--output", arguments.output, "Write a .npy file instead of printing")
      ->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; });
  command->callback([&arguments] {
    if (arguments.last && row_of(parse_op(arguments.op)).result != ResultRule::index) {
      throw CLI::ValidationError("--last", "only argmin and argmax take it");
    }
  });
  return command;
}

void print_info() {
  const std::string_view in_use = instruction_set();
  fmt::print("version: {}\ninstruction set: {} (available: {})\nthreads: {}\nback ends: cpu\n",
             version(), in_use, joined(available_instruction_sets()), get_num_threads());
}

int run(int argc, char** argv) {
  CLI::App app("Tenfold folds tensors along axes: accurately, reproducibly and fast.", "tenfold");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  ReduceArguments arguments;
  const CLI::App* reduce = add_reduce(app, arguments);
  const CLI::App* info =
      app.add_subcommand("info", "Show the version, instruction set, threads and back ends");
  try {
    if (argc > 1 && argv[1][0] != '-' && !reduce->check_name(argv[1]) &&
        !info->check_name(argv[1])) {
      throw CLI::ValidationError(formatted("unknown command '{}'", argv[1]));
    }
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }

  if (reduce->parsed()) {
    run_reduce(arguments);
  } else if (info->parsed()) {
    print_info();
  } else {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  if (std::fflush(stdout) != 0) io::fail_with_errno("standard output", "write");
  return 0;
}

}  // namespace
}  // namespace tenfold::cli

int main(int argc, char** argv) {
  // A limit on file size then shows as a failed write.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return tenfold::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("tenfold: out of memory; with -o, a result need not fit in it\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tenfold: %s\n", error.what());
  }
  return tenfold::cli::kBadInput;
}
