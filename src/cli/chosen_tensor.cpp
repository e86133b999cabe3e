#include "cli/chosen_tensor.hpp"

#include <algorithm>

namespace tenfold::cli {

ChosenTensor::ChosenTensor(const std::string& path, const std::optional<std::string>& wanted,
                           std::string_view option) {
  std::vector<data::Listed> all = data::tensors_in(path);
  if (!wanted) std::erase_if(all, [](const data::Listed& each) { return each.is_note; });
  if (all.empty()) fail(ErrorCode::invalid_argument, "{}: it has no tensors", path);
  const auto chosen = wanted ? std::ranges::find(all, *wanted, &data::Listed::name) : all.begin();
  if (chosen == all.end() && all.size() == 1) {
    fail(ErrorCode::invalid_argument, "{}: its one tensor is not named {}; leave out {}", path,
         in_quotes(wanted.value_or("")), option);
  }
  if (chosen == all.end() || (!wanted && all.size() > 1)) {
    fail(ErrorCode::invalid_argument,
         "{}: it has {} tensors{}; `tenfold describe` lists them, and {} NAME chooses one", path,
         all.size(), wanted ? ", and none is named " + in_quotes(*wanted) : "", option);
  }
  name = chosen->name;
  if (std::ranges::count(all, name, &data::Listed::name) > 1)
    fail(ErrorCode::bad_file, "{}: several tensors are named {}", path, in_quotes(name));
  data::Tensor tensor = chosen->load();
  if (!tensor.view) fail(ErrorCode::unsupported_dtype, "{}: {}", path, tensor.refusal);
  view = *tensor.view;
  owner = std::move(tensor.owner);
  // One that is read in place shares its owner, the file, with the list.
  is_expanded = owner.use_count() == 1;
}

}  // namespace tenfold::cli
