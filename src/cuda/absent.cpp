#include "core/fail.hpp"
#include "cuda/runtime.hpp"

namespace tenfold::cuda {

std::string status() {
  return "this Tenfold was built without its CUDA back end; build it with -DTENFOLD_CUDA=ON";
}

void require() {
  fail(ErrorCode::unsupported_device, "the tensor is on a CUDA device, but {}", status());
}

void enqueue(const Program& /*program*/, const void* /*input*/, void* /*output*/,
             void* /*stream*/) {
  require();
}

void wait_for(int /*device*/, void* /*stream*/) { require(); }

}  // namespace tenfold::cuda
