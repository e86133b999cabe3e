#include "model.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "core/interrupt.hpp"
#include "gil.hpp"

namespace tenfold::python {
namespace {

// A name in a model need not be UTF-8. As with file names, surrogates carry the other bytes.

nb::object to_name(const std::string& bytes) {
  nb::object name =
      nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"));
  if (!name.is_valid()) throw nb::python_error();
  return name;
}

std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::string from_name(nb::handle name) {
  return string_of(nb::bytes(name.attr("encode")("utf-8", "surrogateescape")));
}

nb::list to_list(const std::vector<Port>& ports) {
  nb::list all;
  for (const Port& port : ports) {
    nb::list shape;
    for (const Extent& extent : port.shape.value_or(std::vector<Extent>())) {
      const auto* number = std::get_if<std::int64_t>(&extent);
      const auto* symbol = std::get_if<std::string>(&extent);
      shape.append(number != nullptr   ? nb::int_(*number)
                   : symbol != nullptr ? to_name(*symbol)
                                       : nb::none());
    }
    nb::object dtype = nb::none();
    if (const std::optional<DType> known = port.dtype)
      dtype = to_name(std::string(name_of(*known)));
    all.append(nb::make_tuple(to_name(port.name), dtype,
                              port.shape ? nb::object(shape) : nb::none(), port.has_default));
  }
  return all;
}

nb::object to_array(const ModelOutput& tensor) {
  using Owner = std::shared_ptr<void>;
  const nb::capsule owner(new Owner(tensor.owner),
                          [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
  const MutableView& view = tensor.view;
  nb::object array = make_array(descr_of(view.dtype), view.shape, view.strides, view.data, owner);
  PyArray_ENABLEFLAGS(as_array(array), NPY_ARRAY_WRITEABLE);
  return array;
}

nb::dict run(const Model& model, const nb::dict& arrays, bool reference) {
  std::map<std::string, View> inputs;
  for (const auto& [name, array] : arrays)
    inputs.emplace(from_name(name), view_of<const void*>(as_array(array)));
  const auto outputs = without_gil([&] { return model.run(inputs, {.reference = reference}); });
  nb::dict results;
  for (const Port& port : model.outputs())
    results[to_name(port.name)] = to_array(outputs.at(port.name));
  return results;
}

Model optimize(const Model& model, std::optional<std::vector<std::string>> passes, bool portable,
               std::optional<std::int64_t> opset) {
  return without_gil([&] { return model.optimize({std::move(passes), portable, opset}); });
}

nb::object optimization_of(const Model& model) {
  const std::optional<Optimization> done = model.optimization();
  if (!done) return nb::none();
  return nb::make_tuple(done->rewrites, done->nodes_before, done->nodes_after, done->not_portable,
                        done->left);
}

}  // namespace

void define_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("load",
                  [](const nb::bytes& path) {
                    return without_gil([name = string_of(path)] { return Model::load(name); });
                  })
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    const std::string_view data(bytes.c_str(), bytes.size());
                    return without_gil([data] {
                      std::string copy;
                      append_in_steps(copy, data);
                      return Model::from_bytes(std::move(copy));
                    });
                  })
      .def("inputs", [](const Model& model) { return to_list(model.inputs()); })
      .def("outputs", [](const Model& model) { return to_list(model.outputs()); })
      .def("check_runnable",
           [](const Model& model) { without_gil([&] { model.check_runnable(); }); })
      .def("run", &run)
      .def("optimize", &optimize, nb::arg().none(), nb::arg(), nb::arg().none())
      .def(
          "convert",
          [](const Model& model, std::optional<std::int64_t> opset) {
            return without_gil([&] { return model.convert({opset}); });
          },
          nb::arg().none())
      .def("optimization", &optimization_of)
      .def("inspect",
           [](const Model& model, int format) {
             return without_gil([&] { return model.inspect(static_cast<InspectFormat>(format)); });
           })
      .def("to_bytes",
           [](const Model& model) {
             const std::string bytes = without_gil([&] { return model.to_bytes(); });
             return bytes_of(bytes);
           })
      .def("save", [](const Model& model, const nb::bytes& path) {
        without_gil([&, name = string_of(path)] { model.save(name); });
      });
}

}  // namespace tenfold::python
