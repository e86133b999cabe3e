#include "describe.hpp"

#include <nanobind/stl/string.h>

#include "data/description.hpp"
#include "gil.hpp"
#include "io/reading.hpp"

namespace tenfold::python {
namespace {

nb::object describe_file(const nb::bytes& path, const std::string& pattern) {
  return bytes_of(without_gil([&, name = std::string(path.c_str(), path.size())] {
    return io::Reading().run([&] {
      std::vector<data::Description> found;
      for (const data::Listed& each : data::tensors_in(name)) {
        if (data::matches(each, pattern)) found.push_back(describe(each, each.load()));
      }
      return to_json(found);
    });
  }));
}

nb::object describe_array(nb::handle array) {
  const View view = view_of<const void*>(as_array(array));
  return bytes_of(without_gil([&] {
    return data::to_json({data::describe(
        {std::string(name_of(view.dtype)), {view.shape.begin(), view.shape.end()}, view})});
  }));
}

}  // namespace

void define_describe(nb::module_& module) {
  module.def("describe_file", &describe_file);
  module.def("name_matches", &data::name_matches);
  module.def("describe_array", &describe_array);
}

}  // namespace tenfold::python
