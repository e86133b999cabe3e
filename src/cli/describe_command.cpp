#include "cli/describe_command.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "cli/print.hpp"
#include "cli/reduce/progress.hpp"
#include "core/fail.hpp"
#include "data/description.hpp"
#include "io/reading.hpp"

namespace tenfold::cli {
namespace {

using data::Description;

struct Row {
  /// The first three are set to the left, and the rest to the right.
  std::vector<std::string> cells;
  /// The histogram and the marks.
  std::string ending = {};
};

std::string text_of(const Scalar& scalar) {
  if (const auto* real = std::get_if<double>(&scalar)) return formatted("{:.4g}", *real);
  return std::visit([](auto value) { return formatted("{}", value); }, scalar);
}

std::string bars_of(const data::Histogram& counts) {
  constexpr std::array kBars = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::int64_t most = std::max<std::int64_t>(std::ranges::max(counts), 1);
  std::string bars;
  for (const std::int64_t count : counts)
    bars += kBars[static_cast<std::size_t>((8 * count + most - 1) / most)];
  return bars;
}

Row row_of(const Description& each, const std::string& bars) {
  Row row = {{printable(each.name.value_or(each.file.value_or(""))), printable(each.dtype),
              formatted("[{}]", joined(each.shape))},
             bars};
  if (!each.counts) {
    row.ending = "not read: " + each.refusal;
    return row;
  }
  if (const auto& found = each.statistics) {
    for (const Scalar& value :
         {found->min, found->max, Scalar(found->mean), Scalar(found->std), Scalar(found->median)})
      row.cells.push_back(text_of(value));
  }
  row.cells.resize(8, "-");
  row.cells.push_back(std::to_string(each.counts->zeros));
  for (const auto& [count, what] :
       {std::pair(each.counts->nan, "NaN"), {each.counts->inf, "inf"}}) {
    if (count > 0)
      row.ending += formatted("{}! {} {}", row.ending.empty() ? "" : "  ", count, what);
  }
  return row;
}

/// fmt pads by what a terminal shows, and gives no width of its own.
std::size_t width_of(const std::string& text) {
  const std::size_t room = 2 * text.size();
  return room - (formatted("{:{}}", text, std::max<std::size_t>(room, 1)).size() - text.size());
}

/// With `names_files`, each file's rows come under its name.
std::string table_of(const std::vector<Description>& descriptions, const std::vector<Row>& rows,
                     bool names_files) {
  // One long name does not widen every row.
  constexpr std::size_t kWidest = 72;
  const Row header = {{"name", "dtype", "shape", "min", "max", "mean", "std", "median", "zeros"}};
  std::vector<std::size_t> widths(header.cells.size());
  const auto measure = [&](const Row& row) {
    for (std::size_t i = 0; i < row.cells.size(); ++i)
      widths[i] = std::clamp(row.cells[i].empty() ? 0 : width_of(row.cells[i]), widths[i], kWidest);
  };
  measure(header);
  std::ranges::for_each(rows, measure);
  const auto line_of = [&](const Row& row) {
    std::string line;
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      line += i < 3 ? formatted("{:<{}}  ", row.cells[i], widths[i])
                    : formatted("{:>{}}  ", row.cells[i], widths[i]);
    }
    line += row.ending;
    return line.erase(line.find_last_not_of(' ') + 1) + '\n';
  };
  std::string text = line_of(header);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Description& each = descriptions[i];
    if (names_files && (i == 0 || each.file != descriptions[i - 1].file))
      text += printable(each.file.value_or("")) + ":\n";
    text += line_of(rows[i]);
  }
  return text;
}

}  // namespace

void run_describe(const DescribeArguments& arguments) {
  set_num_threads(arguments.threads);
  std::vector<data::Listed> chosen;
  std::size_t all = 0;
  std::set<std::string> files;
  for (const std::string& file : arguments.files) {
    for (data::Listed& each : data::tensors_in(file)) {
      ++all;
      files.insert(each.file);
      if (data::matches(each, arguments.match)) chosen.push_back(std::move(each));
    }
  }
  const bool draws = isatty(STDOUT_FILENO) != 0;
  std::vector<Description> descriptions;
  std::vector<Row> rows;
  {
    Counter counter("describe", chosen.size());
    for (const data::Listed& listed : chosen) {
      const data::Tensor tensor = listed.load();
      const Description& found = descriptions.emplace_back(describe(listed, tensor));
      if (!arguments.json) {
        const bool has_bars = draws && tensor.view && found.statistics;
        rows.push_back(
            row_of(found, has_bars ? bars_of(histogram_of(*tensor.view, *found.statistics)) : ""));
      }
      counter.advance();
    }
  }
  io::Reading::check();
  // The row of a tensor without a name already shows its file.
  const auto has_name = [](const data::Listed& each) { return !each.name.empty(); };
  const bool names_files = files.size() > 1 && std::ranges::any_of(chosen, has_name);
  const std::string text = arguments.json  ? to_json(descriptions)
                           : !rows.empty() ? table_of(descriptions, rows, names_files)
                           : all == 0      ? "There are no tensors.\n"
                                           : formatted("None of the {} tensors matches.\n", all);
  print_text(text);
}

}  // namespace tenfold::cli
