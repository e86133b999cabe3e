#include "data/report.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "core/fail.hpp"

namespace tenfold::data {
namespace {

using Json = nlohmann::ordered_json;

std::string file_name_of(const Listed& listed) {
  return std::filesystem::path(listed.file).filename();
}

std::string shown_name_of(const Listed& listed) {
  return listed.name.empty() ? file_name_of(listed) : listed.name;
}

/// A single array in memory has no name at all, and always fits.
bool fits(const Listed& listed, const std::string& pattern) {
  const auto is_fit = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  if (!listed.name.empty()) return is_fit(listed.name);
  return listed.file.empty() || is_fit(listed.file) || is_fit(file_name_of(listed));
}

/// Where several files have a tensor of one name, the names of the files decide.
const Listed& counterpart_of(const Listed& own, std::vector<const Listed*> namesakes) {
  if (namesakes.size() > 1)
    std::erase_if(namesakes, [&](auto* each) { return file_name_of(*each) != file_name_of(own); });
  if (namesakes.size() != 1) {
    fail(ErrorCode::invalid_argument, "several of the other tensors are named {}: give one file",
         in_quotes(shown_name_of(own)));
  }
  return *namesakes[0];
}

Choice::Unpaired pair_by_name(std::vector<Choice::Pair>& pairs, const std::vector<Listed>& others) {
  std::map<std::string, std::vector<const Listed*>> by_name;
  for (const Listed& each : others) by_name[shown_name_of(each)].push_back(&each);
  Choice::Unpaired unpaired;
  std::set<const Listed*> paired;
  for (Choice::Pair& pair : pairs) {
    const auto found = by_name.find(shown_name_of(pair.own));
    if (found == by_name.end()) {
      unpaired.here.push_back(shown_name_of(pair.own));
    } else {
      pair.other = **paired.insert(&counterpart_of(pair.own, found->second)).first;
    }
  }
  for (const Listed& each : others) {
    if (!paired.contains(&each)) unpaired.there.push_back(shown_name_of(each));
  }
  return unpaired;
}

bool has_nan(const Description& each) { return each.counts && each.counts->nan > 0; }
bool has_inf(const Description& each) { return each.counts && each.counts->inf > 0; }
bool is_unread(const Description& each) { return !each.counts && !each.is_note; }

Json json_of(const Description& each) {
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  const auto number = [](const Scalar& scalar) {
    return std::visit([](auto value) { return Json(value); }, scalar);
  };
  const auto& counts = each.counts;
  const auto& found = each.statistics;
  Json fields = {{"file", or_null(each.file)},
                 {"name", or_null(each.name)},
                 {"dtype", each.dtype},
                 {"shape", each.shape},
                 {"nan", counts ? Json(counts->nan) : Json()},
                 {"inf", counts ? Json(counts->inf) : Json()},
                 {"zeros", counts ? Json(counts->zeros) : Json()},
                 {"min", found ? number(found->min) : Json()},
                 {"max", found ? number(found->max) : Json()},
                 {"mean", found ? Json(found->mean) : Json()},
                 {"std", found ? Json(found->std) : Json()},
                 {"median", found ? Json(found->median) : Json()}};
  if (const auto& gap = each.difference) {
    // JSON has no infinity, so one is written as null too.
    fields["max_abs_diff"] = gap->refusal.empty() ? Json(gap->max_abs) : Json();
    fields["relative_l2"] = gap->refusal.empty() ? Json(gap->relative_l2) : Json();
  }
  return fields;
}

}  // namespace

Choice::Choice(std::vector<Listed> own, std::optional<std::vector<Listed>> against,
               const std::string& pattern) {
  const bool are_single = own.size() == 1 && against && against->size() == 1 &&
                          (own[0].name.empty() || against->front().name.empty());
  for (Listed& each : own) {
    if (fits(each, pattern)) pairs.push_back({std::move(each)});
  }
  if (pairs.empty() && pattern != "*") {
    fail(ErrorCode::invalid_argument, "no name fits {}, among {} tensor{}", in_quotes(pattern),
         own.size(), own.size() == 1 ? "" : "s");
  }
  if (!against) return;
  if (are_single) {
    pairs[0].other = against->front();
    unpaired = Unpaired{};
    return;
  }
  std::erase_if(*against, [&](const Listed& each) { return !fits(each, pattern); });
  unpaired = pair_by_name(pairs, *against);
}

std::string to_json(const std::vector<Description>& descriptions,
                    const std::optional<Choice::Unpaired>& unpaired) {
  Json all = {{"tensors", Json::array()}};
  for (const Description& each : descriptions) all["tensors"].push_back(json_of(each));
  if (unpaired) {
    all["only_here"] = unpaired->here;
    all["only_in_other"] = unpaired->there;
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string summary_of(const std::vector<Description>& descriptions) {
  const auto tensors = std::ranges::count(descriptions, false, &Description::is_note);
  std::string text = formatted("{} tensor{}: {} with NaN", tensors, tensors == 1 ? "" : "s",
                               std::ranges::count_if(descriptions, has_nan));
  if (const auto count = std::ranges::count_if(descriptions, has_inf); count > 0)
    text += formatted(", {} with an infinity", count);
  if (const auto count = std::ranges::count_if(descriptions, is_unread); count > 0)
    text += formatted(", {} not read", count);
  return text;
}

void check_all_finite(const std::vector<Description>& descriptions) {
  const auto first = std::ranges::find_if(descriptions, [](const Description& each) {
    return has_nan(each) || has_inf(each) || is_unread(each);
  });
  if (first == descriptions.end()) return;
  const std::string name = first->name.value_or(first->file.value_or(""));
  fail(ErrorCode::invalid_argument, "the check failed{}; {}",
       name.empty() ? "" : ", first at " + in_quotes(name), summary_of(descriptions));
}

}  // namespace tenfold::data
