#include "cli/reduce/histogram.hpp"

#include <cmath>

#include "cli/reduce/operands.hpp"
#include "cli/reduce/output.hpp"
#include "cli/reduce/progress.hpp"
#include "core/bins.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

/// The least and the greatest element that counts, if any does.
std::optional<std::pair<double, double>> bounds_of(const Operands& operands, Executor* executor) {
  const DType dtype = read_as(operands.whole().dtype);
  Accumulator bounds(Op::min_max, Axes::all());
  operands.for_each([&](const Part& part) {
    bounds.update(part.input, {.mask = part.mask, .executor = executor});
  });
  Element least = {};
  Element greatest = {};
  if (!bounds.result({least.data(), dtype}, {greatest.data(), dtype})) return std::nullopt;
  return std::pair(load_real<double>(least.data(), dtype, false),
                   load_real<double>(greatest.data(), dtype, false));
}

/// They are those that NumPy finds when it is given the range.
std::vector<Scalar> edges_for(const ReduceArguments& arguments, const Operands& operands,
                              Executor* executor) {
  if (!arguments.edges.empty()) return arguments.edges;
  auto [low, high] = arguments.range.empty()
                         ? bounds_of(operands, executor).value_or(std::pair(0.0, 1.0))
                         : std::pair(arguments.range[0], arguments.range[1]);
  if (arguments.range.empty() && !(std::isfinite(low) && std::isfinite(high)))
    fail(ErrorCode::invalid_argument, "an element is NaN or infinite, so give --range or --edges");
  const double margin = low == high ? 0.5 : 0;
  return even_edges(low - margin, high + margin, arguments.bins.value_or(10),
                    fits_float32(operands.whole().dtype) ? DType::float32 : DType::float64);
}

std::int64_t bins_for(const ReduceArguments& arguments, const Operands& operands,
                      Executor* executor) {
  const DType dtype = operands.whole().dtype;
  if (is_float(dtype))
    fail(ErrorCode::unsupported_dtype, "bincount takes integers, not {}", name_of(dtype));
  const double greatest = bounds_of(operands, executor).value_or(std::pair(0.0, -1.0)).second;
  if (greatest >= kMostBins)
    fail(ErrorCode::limit_exceeded, "an element is {}, but the most bins are {}", greatest,
         kMostBins);
  return std::max(static_cast<std::int64_t>(greatest) + 1, arguments.minlength.value_or(0));
}

void count(const Operands& operands, Op op, Options options, const MutableView& output) {
  if (operands.shard_count() == 1) {
    return operands.for_each([&](const Part& part) {
      options.mask = part.mask;
      evaluate(op, part.input, operands.axes(), output, options);
    });
  }
  Accumulator counts(op, operands.axes(),
                     {.shape = operands.whole().shape,
                      .dtype = output.dtype,
                      .wrap = options.wrap,
                      .edges = options.edges,
                      .bins = options.bins});
  operands.for_each([&](const Part& part) {
    counts.update(part.input, {.offset = part.place.first,
                               .mask = part.mask,
                               .executor = options.executor,
                               .weight = part.weights});
  });
  counts.result(output);
}

}  // namespace

void run_histogram(const ReduceArguments& arguments) {
  const Operands operands(arguments);
  const Op op = arguments.ops[0];
  const Part all = operands.outline();
  Progress progress(arguments.op_names);
  Options options = {
      .executor = &progress, .weight = all.weights, .wrap = arguments.dtype.has_value()};
  const bool has_edges = row_of(op).options.has(Option::edges);
  Outputs outputs(arguments.outputs);
  about(arguments.inputs[0], [&] {
    if (has_edges) {
      options.edges = edges_for(arguments, operands, &progress);
    } else {
      options.bins = bins_for(arguments, operands, &progress);
    }
    outputs.add(describe_results(op, all.input, operands.axes(), options,
                                 {arguments.keepdims, arguments.dtype}),
                false, {has_edges ? "counts" : ""});
    count(operands, op, options, outputs.last());
  });
  if (has_edges && arguments.outputs.size() != 1) {
    outputs.add({{std::ssize(options.edges)}, {-1}, {DType::float64}}, false, {"edges"});
    for (auto* to = static_cast<std::byte*>(outputs.last().data);
         const Scalar& edge : options.edges)
      write_element(as_double(edge), std::exchange(to, to + sizeof(double)));
  }
  outputs.deliver();
}

}  // namespace tenfold::cli
