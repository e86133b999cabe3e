// The .npy reader, and a reduction that reads every element that the header promises.

#include "formats/npy/npy.hpp"
#include "tenfold/tenfold.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  using namespace tenfold;
  try {
    const View view = npy::read({data, size}, "input").view();
    double total = 0;
    reduce(Op::sum, view, Axes::all(), {&total, DType::float64});
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
  }
  return 0;
}
