// The reader of a stored accumulator, and all that can then be done with what it accepts.

#include <cstdlib>
#include <vector>

#include "stream/checksum.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold {
namespace {

/// No random change would get past the checksum, so it is made right again.
std::string with_its_checksum(std::string bytes) {
  constexpr std::size_t kHeader = 16;
  constexpr std::size_t kWord = sizeof(std::int64_t);
  if (bytes.size() < kHeader + kWord || bytes[kWord] < 3) return bytes;
  const std::int64_t sum =
      stream::checksum_of(std::string_view(bytes).substr(kHeader, bytes.size() - kHeader - kWord));
  std::memcpy(bytes.data() + bytes.size() - kWord, &sum, kWord);
  return bytes;
}

template <class Work>
void unless_refused(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
  }
}

void use(Accumulator accumulator) {
  const std::string stored = accumulator.to_bytes();
  try {
    if (Accumulator::from_bytes(stored).to_bytes() != stored) std::abort();
  } catch (const Error&) {
    std::abort();
  }
  unless_refused([&] { accumulator.merge(Accumulator(accumulator)); });
  const Dims shape = accumulator.result_shape();
  std::vector<double> first(static_cast<std::size_t>(element_count(shape)));
  std::vector<double> second(first.size());
  const MutableView output = {first.data(), accumulator.result_dtype(), shape};
  unless_refused([&] { accumulator.result(output); });
  for (const DType dtype : {output.dtype, DType::int64})
    unless_refused([&] { accumulator.result(output, {second.data(), dtype, shape}); });
}

}  // namespace
}  // namespace tenfold

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace tenfold;
  unless_refused([&] { use(Accumulator::from_bytes(with_its_checksum({bytes, size}))); });
  return 0;
}
