#include "search.hpp"

#include "core/fail.hpp"
#include "gil.hpp"
#include "reductions.hpp"
#include "warnings.hpp"

namespace tenfold::python {
namespace {

/// A `QuantileSearch` that has had some readings. Dask's tasks make one from the tallies so far, so
/// that only arrays pass between them.
class Search {
 public:
  /// The call's input stands for the chunks, and its weights, if it has any, for theirs.
  Search(nb::tuple fields, std::size_t counters, const nb::list& tallies)
      : fields_(std::move(fields)),
        call_(fields_),
        search_(call_.request.row.op, call_.views[0], call_.axes, call_.options, counters) {
    for (const nb::handle tally : tallies) search_.narrow(words_of(tally));
  }

  [[nodiscard]] int readings() const { return search_.readings(); }
  [[nodiscard]] std::size_t tally_size() const { return search_.tally_size(); }

  /// Counts the call's own arrays.
  void count(nb::handle tally) const {
    const std::span words = words_of(tally);
    without_gil([&] { search_.count(call_.views[0], words, call_.options); });
  }

  [[nodiscard]] nb::object result() const {
    const ResultInfo info = call_.describe();
    Result result = result_of(call_, info, 0, nb::none());
    const Outcome outcome =
        reporting_overflow({call_.request.ops}, result.view(), element_count(info.shape),
                           [&] { return search_.result(result.view()); });
    if (outcome.too_few != 0) report_too_few_elements(call_.request.row);
    return result.release();
  }

 private:
  static std::span<std::uint64_t> words_of(nb::handle tally) {
    PyArrayObject* array = as_array(tally);
    if (dtype_of(PyArray_DESCR(array)) != DType::uint64 || !PyArray_ISCARRAY_RO(array))
      fail(ErrorCode::internal, "a tally must be a dense array of uint64");
    return {static_cast<std::uint64_t*>(PyArray_DATA(array)),
            static_cast<std::size_t>(PyArray_SIZE(array))};
  }

  /// The call refers to it.
  nb::tuple fields_;
  Arguments call_;
  QuantileSearch search_;
};

}  // namespace

void define_search(nb::module_& module) {
  nb::class_<Search>(module, "Search")
      .def(nb::init<nb::tuple, std::size_t, const nb::list&>())
      .def("readings", &Search::readings)
      .def("tally_size", &Search::tally_size)
      .def("count", &Search::count)
      .def("result", &Search::result);
}

}  // namespace tenfold::python
