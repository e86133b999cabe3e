#include "reductions.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "conventions.hpp"
#include "core/fail.hpp"
#include "core/results.hpp"
#include "gil.hpp"
#include "request.hpp"
#include "tenfold/backward.hpp"
#include "warnings.hpp"

namespace tenfold::python {
namespace {

/// Whether a mask hides the whole of some set. The mask's own reduction tells it.
bool hides_a_set(const Arguments& call, const View& mask) {
  View padded = mask;
  const std::size_t rank = call.views[0].shape.size();
  for (Dims* dims : {&padded.shape, &padded.strides}) {
    while (dims->size() < rank) dims->push_back(1);
    std::ranges::rotate(*dims, dims->begin() + mask.shape.size());
  }
  const Dims shape = result_shape(padded.shape, call.axes);
  std::vector<std::uint8_t> keeps_some(static_cast<std::size_t>(element_count(shape)));
  reduce(Op::any, padded, call.axes, {keeps_some.data(), DType::boolean, shape});
  return std::ranges::count(keeps_some, 0) > 0;
}

bool has_empty_sets(const Arguments& call) {
  const Dims& shape = call.views[0].shape;
  const std::uint32_t reduced = call.axes.mask(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if ((reduced >> axis & 1U) != 0 && shape[axis] == 0) return true;
  }
  return false;
}

/// Runs a call, and raises or warns as NumPy does of sets with too few elements. `wait` holds it
/// until a GPU has finished.
void execute(const Arguments& call, List<MutableView> outputs, bool wait = false) {
  const Options& options = call.options;
  const View& input = call.views[0];
  const std::int64_t elements =
      element_count(call.operand_count == 1 ? input.shape : common_shape(call.operands()));
  const bool reports = !has_domain(options) && !options.marks_missing;
  const bool empty_sets =
      reports && elements == 0 && call.operand_count == 1 && has_empty_sets(call);
  bool needs_an_element = false;
  for (const Op op : call.request.ops) {
    const OpRow& row = row_of(op);
    if (!row.is_extreme || options.initial || !reports) continue;
    if (empty_sets) fail_without_identity(row);
    const bool has_nan = is_float(input.dtype) || options.ticks != Ticks::none;
    if (options.mask && (row.elements == Elements::all || !has_nan)) needs_an_element = true;
  }
  const auto work = [&] {
    const Outcome outcome =
        evaluate(call.request.ops, call.operands(), call.axes, outputs, options);
    if (wait) synchronize(input.device, options.stream);
    if (needs_an_element && elements > 0 && options.mask && hides_a_set(call, *options.mask))
      fail_for_hidden_set();
    return outcome;
  };
  // Even a small array on a GPU may have to wait for its stream, and an empty array may still have
  // many outputs to write.
  const bool sums_weights = has_bins(call.request.row) && options.weight;
  const std::span<const View> terms =
      sums_weights ? std::span(&*options.weight, 1)
                   : std::span<const View>(call.views).first(call.operand_count);
  std::uint32_t too_few =
      (input.device.type == DeviceType::cuda
           ? without_gil(work)
           : reporting_overflow({call.request.ops, terms, nullptr, options.carry}, outputs,
                                std::max(elements, element_count(outputs[0].shape)), work))
          .too_few;
  if (too_few == 0 && !empty_sets) return;
  for (const Op op : call.request.ops) {
    const OpRow& row = row_of(op);
    if (too_few % (1U << row.results) != 0 || (empty_sets && op == Op::mean))
      report_too_few_elements(row);
    too_few >>= row.results;
  }
}

/// Gives the one result, or else a tuple of them all. `out` is None or likewise.
nb::object run(const Arguments& call) {
  const ResultInfo info = call.describe();
  if (info.dtypes.size() == 1 && !call.request.is_list) {
    Result result = result_of(call, info, 0, call.out);
    execute(call, result.view());
    return result.release();
  }
  std::vector<Result> results;
  std::vector<MutableView> views;
  for (std::size_t i = 0; i < info.dtypes.size(); ++i) {
    const nb::object given = call.out.is_none() ? nb::none() : nb::object(call.out[i]);
    views.push_back(results.emplace_back(result_of(call, info, i, given)).view());
  }
  execute(call, views);
  nb::list released;
  for (Result& result : results) released.append(result.release());
  return nb::tuple(released);
}

nb::object reduce_plainly(std::string_view name, nb::handle x, nb::handle axis,
                          nb::handle keepdims) {
  return run({Request(parse_op(name), axis, static_cast<bool>(nb::bool_(keepdims))), x});
}

nb::object evaluate_call(const nb::tuple& fields, Carry* carry) {
  Arguments call(fields);
  call.options.carry = carry;
  if (carry != nullptr && carry->skips_results) {
    // The result is never written, so it must not be searched for an overflow.
    const ResultInfo info = call.describe();
    const Result unused = result_of(call, info, 0, nb::none());
    without_gil([&] {
      evaluate(call.request.ops, call.operands(), call.axes, unused.view(), call.options);
    });
    return nb::none();
  }
  return run(call);
}

/// `fields` are the forward call's. The last two arrays may be None.
bool backward_call(const nb::tuple& fields, nb::handle gradient, nb::handle of_input,
                   nb::handle of_weight, nb::handle of_bias) {
  const Arguments call(fields);
  const auto target = [](nb::handle array) -> std::optional<MutableView> {
    if (array.is_none()) return std::nullopt;
    return view_of<void*>(as_array(array));
  };
  const Gradients gradients = {view_of<void*>(as_array(of_input)), target(of_weight),
                               target(of_bias)};
  const View given = view_of<const void*>(as_array(gradient));
  return without_gil_if_long(element_count(call.views[0].shape), [&] {
    return backward(call.request.row.op, call.views[0], call.axes, given, gradients, call.options);
  });
}

/// The results' shape, and their dtypes. No element is read.
nb::tuple describe_call(const nb::tuple& fields) {
  const Arguments call(fields);
  const ResultInfo info = call.describe();
  nb::list shape;
  nb::list dtypes;
  for (const std::int64_t extent : info.shape) shape.append(extent);
  for (const DType dtype : info.dtypes) dtypes.append(call.descr_for(dtype));
  return nb::make_tuple(nb::tuple(shape), nb::tuple(dtypes));
}

/// An address, and strides in bytes.
using Memory = std::pair<std::uintptr_t, std::vector<std::int64_t>>;
/// A CUDA device's index, a stream on it, and whether to wait for that. Nothing stands for the CPU.
using Queue = std::optional<std::tuple<int, std::uintptr_t, bool>>;

/// Reduces memory that NumPy cannot view. The call's input has the shape and the dtype of `source`,
/// and `target` those that `describe` gave.
void reduce_memory(const nb::tuple& fields, const Memory& source, const Memory& target,
                   const Queue& queue) {
  Arguments call(fields);
  const ResultInfo info = call.describe();
  const auto [index, stream, wait] = queue.value_or(Queue::value_type());
  const Device device = {queue ? DeviceType::cuda : DeviceType::cpu, index};
  View& input = call.views[0];
  input.data = std::bit_cast<void*>(source.first);
  input.strides = source.second;
  input.device = device;
  call.options.stream = std::bit_cast<void*>(stream);
  execute(call,
          MutableView{std::bit_cast<void*>(target.first), info.dtypes[0], info.shape, target.second,
                      device},
          wait);
}

std::string explain_call(const nb::tuple& fields) {
  Arguments call(fields);
  const OpRow& row = call.request.row;
  if (operands_of(row) > 1)
    fail(ErrorCode::invalid_argument, "explain takes ops of one array, which {} is not", row.name);
  // An order statistic is planned for one quantile, or one element.
  if (row.options.has(Option::k)) call.options.k = 1;
  if (row.options.has(Option::q)) call.options.q = {0.5};
  const ResultInfo info = call.describe();
  std::vector<MutableView> outputs;
  for (const DType dtype : info.dtypes)
    outputs.emplace_back(nullptr, dtype, info.shape, strides_like(call.views[0], info, dtype));
  return Plan(row.op, call.operands(), call.axes, outputs, call.options).explain();
}

template <class Word>
std::vector<Word> words_in(const nb::bytes& bytes) {
  std::vector<Word> words(bytes.size() / sizeof(Word));
  std::copy_n(bytes.c_str(), sizeof(Word) * words.size(), reinterpret_cast<char*>(words.data()));
  return words;
}

}  // namespace

Result result_of(const Arguments& call, const ResultInfo& info, std::size_t output,
                 nb::handle out) {
  const DType dtype = info.dtypes[output];
  const View& input = call.views[0];
  const bool follows_input =
      call.operand_count == 1 || input.shape == common_shape(call.operands());
  return {call.request.row, call.descr_for(dtype), info.shape,
          follows_input ? strides_like(input, info, dtype) : dense_strides(info.shape, dtype), out};
}

void define_reductions(nb::module_& module) {
  nb::class_<Carry>(module, "Carry")
      .def("__init__",
           [](Carry* self, std::int64_t first_index, const nb::bytes& states) {
             new (self) Carry{first_index, words_in<std::uint64_t>(states)};
           })
      .def_rw("first_index", &Carry::first_index)
      .def_rw("skips_results", &Carry::skips_results)
      .def(
          "add_part",
          [](Carry& self, const nb::bytes& groups, const nb::bytes& states) {
            self.parts.push_back({words_in<std::int64_t>(groups), words_in<std::uint64_t>(states)});
          })
      .def("states", [](const Carry& self) {
        return bytes_of(
            {reinterpret_cast<const char*>(self.states.data()), 8 * self.states.size()});
      });
  const auto any = nb::arg().none();
  module.def("reduce_plainly", &reduce_plainly, any, any, any, any);
  module.def("evaluate", &evaluate_call, nb::arg("call"), nb::arg("carry") = nb::none());
  module.def("backward", &backward_call, any, any, any, any, any);
  module.def("describe", &describe_call);
  module.def("reduce_memory", &reduce_memory, any, any, any, any);
  module.def("explain", &explain_call);
}

}  // namespace tenfold::python
