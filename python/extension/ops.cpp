#include "ops.hpp"

#include <nanobind/stl/string_view.h>

#include <array>
#include <utility>

#include "core/op_table.hpp"
#include "core/series.hpp"

namespace tenfold::python {
namespace {

namespace nb = nanobind;

/// Ops of one family take the same arguments.
const char* family_of(const OpRow& row) {
  if (selects(row)) return row.options.has(Option::k) ? "top_k" : "quantiles";
  if (row.epilogue != Epilogue::none) return "normalization";
  if (has_bins(row)) return "histogram";
  return operands_of(row) > 1 ? "two_operands" : "one_operand";
}

/// By the names of Python's arguments.
nb::frozenset options_of(const OpRow& row) {
  constexpr auto kNames =
      std::to_array<std::pair<Option, const char*>>({{Option::initial, "initial"},
                                                     {Option::last, "last"},
                                                     {Option::correction, "correction"},
                                                     {Option::mean, "mean"},
                                                     {Option::returned, "returned"},
                                                     {Option::q, "q"},
                                                     {Option::weight, "weights"},
                                                     {Option::scale, "scale"},
                                                     {Option::unbiased, "bias"},
                                                     {Option::pearson, "fisher"}});
  nb::list names;
  for (const auto& [option, name] : kNames) {
    if (row.options.has(option)) names.append(name);
  }
  if (lets_caller_choose_dtype(row) && row.epilogue == Epilogue::none) names.append("dtype");
  if (row.options.has(Option::q) || is_weighted(row)) names.append("weights");
  return nb::frozenset(names);
}

nb::frozenset domains_of(const OpRow& row) {
  nb::list names;
  for (const SetKind kind : {SetKind::whole, SetKind::groups, SetKind::segments, SetKind::windows,
                             SetKind::prefixes, SetKind::boxes, SetKind::blocks, SetKind::decays}) {
    if (row.domains.has(kind)) names.append(name_of(kind));
  }
  return nb::frozenset(names);
}

/// `names` are in the order of the enumerators.
template <class Enum>
const char* named(Enum value, std::initializer_list<const char*> names) {
  return names.begin()[static_cast<std::size_t>(value)];
}

}  // namespace

nb::list rows_of_ops() {
  nb::list rows;
  for (const OpRow& row : op_table()) {
    nb::list parts;
    for (const Op part : std::span(row.parts).first(row.results)) parts.append(name_of(part));
    const nb::dict fields;
    fields["name"] = row.name;
    fields["family"] = family_of(row);
    fields["plain"] = name_of(row.plain);
    fields["parts"] = nb::tuple(parts);
    fields["skips_nan"] = row.elements == Elements::not_nan;
    fields["is_extreme"] = row.is_extreme;
    fields["order_matters"] = row.order_matters;
    fields["needs_an_element"] = row.needs != Needs::nothing;
    fields["gives"] = named(row.result, {"total", "real", "element", "bool", "index", "count"});
    fields["second"] = named(row.second, {"none", "partner", "weights", "centre"});
    fields["of_times"] = named(row.of_times, {"nothing", "number", "time", "duration", "total"});
    fields["usual_correction"] = row.usual_correction;
    fields["options"] = options_of(row);
    fields["domains"] = domains_of(row);
    rows.append(fields);
  }
  return rows;
}

}  // namespace tenfold::python
