// The readers of .npy, .npz and .safetensors, and a description of each tensor that they promise.

#include "data/report.hpp"
#include "tenfold/tenfold.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace tenfold;
  try {
    for (const data::Listed& each : data::tensors_in({bytes, size}, "input", nullptr)) {
      const data::Tensor tensor = each.load();
      data::Description found = describe(each, tensor);
      found.difference = difference_of(tensor, tensor);
      if (tensor.view && found.statistics) histogram_of(*tensor.view, *found.statistics);
      data::to_json({found});
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
  }
  return 0;
}
