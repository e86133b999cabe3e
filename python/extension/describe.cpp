#include "describe.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "data/report.hpp"
#include "data/small_floats.hpp"
#include "gil.hpp"
#include "io/reading.hpp"

namespace tenfold::python {
namespace {

/// `load` gives the fields of `_Loaded` in `describe.py`. The tensor must be freed with the GIL.
data::Tensor tensor_from(nb::handle load) {
  const auto fields = std::make_shared<nb::object>(
      nb::steal(enter_python([&] { return PyObject_CallNoArgs(load.ptr()); })));
  if (!fields->is_valid()) throw nb::python_error();
  const nb::object& given = *fields;
  data::Tensor tensor = {.dtype = nb::cast<std::string>(given[0]),
                         .shape = nb::cast<std::vector<std::int64_t>>(given[1]),
                         .owner = fields,
                         .is_note = nb::cast<bool>(given[3])};
  const nb::object array = given[2];
  if (array.is_none()) return tensor;
  const View view = view_of<const void*>(as_array(array));
  auto widened = without_gil([&] { return data::of_small_floats(tensor.dtype, view); });
  tensor.view = widened ? widened->view : view;
  if (widened) tensor.owner = widened->owner;
  return tensor;
}

/// A source is a path in bytes, or a list of names with the functions that load them. The tensors
/// must be loaded with the GIL.
std::vector<data::Listed> listed_in(nb::handle source) {
  std::vector<data::Listed> all;
  if (nb::bytes path; nb::try_cast(source, path)) {
    const std::string name(path.c_str(), path.size());
    all = without_gil([&] { return data::tensors_in(name); });
    for (data::Listed& each : all) each.load = [load = each.load] { return without_gil(load); };
    return all;
  }
  for (const nb::handle each : source) {
    all.push_back({"", nb::cast<std::string>(each[0]), [each] { return tensor_from(each[1]); }});
  }
  return all;
}

nb::object describe_tensors(nb::handle source, nb::handle against, const std::string& pattern,
                            bool check) {
  return bytes_of(io::Reading().run([&] {
    const data::Choice choice(listed_in(source),
                              against.is_none() ? std::nullopt : std::optional(listed_in(against)),
                              pattern);
    std::vector<data::Description> found;
    for (const data::Choice::Pair& pair : choice.pairs) {
      const data::Tensor own = pair.own.load();
      found.push_back(without_gil([&] { return describe(pair.own, own); }));
      if (!pair.other) continue;
      const data::Tensor other = pair.other->load();
      found.back().difference = without_gil([&] { return difference_of(own, other); });
    }
    if (check) check_all_finite(found);
    return to_json(found, choice.unpaired);
  }));
}

}  // namespace

void define_describe(nb::module_& module) {
  module.def("describe_tensors", &describe_tensors, nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg());
}

}  // namespace tenfold::python
