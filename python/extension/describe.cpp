#include "describe.hpp"

#include <nanobind/stl/string.h>

#include "data/description.hpp"
#include "gil.hpp"

namespace tenfold::python {
namespace {

nb::object describe_file(const nb::bytes& path, const std::string& pattern) {
  return bytes_of(without_gil([&, name = std::string(path.c_str(), path.size())] {
    std::vector<data::Description> found;
    for (const data::Listed& each : data::tensors_in(name)) {
      if (data::matches(each.name, pattern)) found.push_back(describe(each, each.load()));
    }
    return to_json(found);
  }));
}

/// `float8` is empty, or the name of the float whose bytes the array holds.
nb::object describe_array(nb::handle array, const std::string& float8) {
  const View view = view_of<const void*>(as_array(array));
  return bytes_of(without_gil([&] {
    const data::Tensor plain = {
        std::string(name_of(view.dtype)), {view.shape.begin(), view.shape.end()}, view};
    return data::to_json({describe(float8.empty() ? plain : data::widened(view, float8))});
  }));
}

}  // namespace

void define_describe(nb::module_& module) {
  module.def("describe_file", &describe_file);
  module.def("describe_array", &describe_array);
}

}  // namespace tenfold::python
