#include "cli/describe_command.hpp"

#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "cli/print.hpp"
#include "cli/reduce/progress.hpp"
#include "core/fail.hpp"
#include "data/report.hpp"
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

Row row_of(const Description& each, const std::string& bars, bool compares) {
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
  const auto remark = [&](const std::string& text) {
    row.ending += (row.ending.empty() ? "" : "  ") + text;
  };
  if (each.counts->nan > 0) remark(formatted("! {} NaN", each.counts->nan));
  if (each.counts->inf > 0) remark(formatted("! {} inf", each.counts->inf));
  if (const auto& gap = each.difference; gap && gap->refusal.empty()) {
    row.cells.insert(row.cells.end(), {text_of(gap->max_abs), text_of(gap->relative_l2)});
  } else if (compares) {
    row.cells.resize(row.cells.size() + 2, "-");
    if (gap) remark("not compared: " + gap->refusal);
  }
  return row;
}

/// The text's width on a terminal. fmt does not expose that, so it is deduced from fmt's padding.
std::size_t width_of(const std::string& text) {
  const std::size_t room = 2 * text.size();
  return room - (formatted("{:{}}", text, std::max<std::size_t>(room, 1)).size() - text.size());
}

/// With `names_files`, each file's rows come under its name.
std::string table_of(const std::vector<Description>& descriptions, const std::vector<Row>& rows,
                     bool names_files, bool compares) {
  // One long name does not widen every row.
  constexpr std::size_t kWidest = 72;
  Row header = {{"name", "dtype", "shape", "min", "max", "mean", "std", "median", "zeros"}};
  if (compares) header.cells.insert(header.cells.end(), {"max_abs_diff", "relative_l2"});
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

std::string lines_of(const data::Choice::Unpaired& unpaired, const std::string& other) {
  std::string text;
  for (const std::string& name : unpaired.here)
    text += formatted("not in {}: {}\n", printable(other), printable(name));
  for (const std::string& name : unpaired.there)
    text += formatted("only in {}: {}\n", printable(other), printable(name));
  return text;
}

}  // namespace

void run_describe(const DescribeArguments& arguments) {
  set_num_threads(arguments.threads);
  std::vector<data::Listed> all;
  for (const std::string& file : arguments.files)
    std::ranges::move(data::tensors_in(file), std::back_inserter(all));
  const bool has_several_files =
      std::ranges::any_of(all, [&](const data::Listed& each) { return each.file != all[0].file; });
  const bool compares = !arguments.against.empty();
  const data::Choice choice(
      std::move(all), compares ? std::optional(data::tensors_in(arguments.against)) : std::nullopt,
      arguments.match);
  const bool draws = isatty(STDOUT_FILENO) != 0;
  std::vector<Description> descriptions;
  std::vector<Row> rows;
  {
    Counter counter("describe", choice.pairs.size());
    for (const auto& [own, other] : choice.pairs) {
      const data::Tensor tensor = own.load();
      Description& found = descriptions.emplace_back(describe(own, tensor));
      if (other) found.difference = difference_of(tensor, other->load());
      if (!arguments.json) {
        const bool has_bars = draws && tensor.view && found.statistics;
        rows.push_back(
            row_of(found, has_bars ? bars_of(histogram_of(*tensor.view, *found.statistics)) : "",
                   compares));
      }
      counter.advance();
    }
  }
  io::Reading::check();
  if (arguments.json) {
    print_text(to_json(descriptions, choice.unpaired));
  } else {
    // The row of a tensor without a name already shows its file.
    const bool names_files =
        has_several_files && std::ranges::any_of(descriptions, [](const Description& each) {
          return each.name.has_value();
        });
    print_text((rows.empty() ? "" : table_of(descriptions, rows, names_files, compares)) +
               (choice.unpaired ? lines_of(*choice.unpaired, arguments.against) : "") +
               summary_of(descriptions) + '\n');
  }
  if (arguments.check) check_all_finite(descriptions);
}

}  // namespace tenfold::cli
