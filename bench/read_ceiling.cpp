#include "read_ceiling.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "tenfold/executor.hpp"

#if defined(__x86_64__)
#define WIDEST_LOADS [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define WIDEST_LOADS
#endif

namespace {

constexpr std::size_t kLine = 64;
constexpr std::size_t kBytesPerTask = std::size_t{256} << 10U;
using HalfLine [[gnu::vector_size(kLine / 2)]] = std::uint64_t;

template <std::size_t kStreams>
[[gnu::always_inline]] inline std::uint64_t read_streams(const std::byte* data, std::size_t lines) {
  const std::size_t each = lines / kStreams * kLine;
  HalfLine seen[2] = {};
  const auto read_line = [&seen](const std::byte* line) {
    for (std::size_t half = 0; half < 2; ++half) {
      HalfLine bits;
      std::memcpy(&bits, line + half * sizeof bits, sizeof bits);
      seen[half] |= bits;
    }
  };
  for (std::size_t at = 0; at < each; at += kLine) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) read_line(data + stream * each + at);
  }
  for (std::size_t at = kStreams * each; at < lines * kLine; at += kLine) read_line(data + at);
  const HalfLine all = seen[0] | seen[1];
  return all[0] | all[1] | all[2] | all[3];
}

WIDEST_LOADS std::uint64_t read_lines(const std::byte* data, std::size_t lines, int streams) {
  return streams == 8 ? read_streams<8>(data, lines) : read_streams<4>(data, lines);
}

struct Job {
  const std::byte* data;
  std::size_t lines;
  std::size_t tasks;
  int streams;
  std::atomic<std::uint64_t> seen = 0;
};

}  // namespace

std::uint64_t read_ceiling(const std::byte* data, std::size_t size, int threads, int streams) {
  // Whole cache lines only, so that no load straddles two.
  const std::size_t skipped = std::min(size, (0 - reinterpret_cast<std::uintptr_t>(data)) % kLine);
  const std::size_t most_tasks = threads == 1 ? 1 : 8 * static_cast<std::size_t>(threads);
  Job job = {data + skipped, (size - skipped) / kLine,
             std::clamp<std::size_t>(size / kBytesPerTask, 1, most_tasks), streams};
  const tenfold::Executor::Task task = [](void* context, std::size_t index) {
    Job& shared = *static_cast<Job*>(context);
    const std::size_t first = shared.lines * index / shared.tasks;
    const std::size_t end = shared.lines * (index + 1) / shared.tasks;
    shared.seen |= read_lines(shared.data + first * kLine, end - first, shared.streams);
  };
  tenfold::set_num_threads(threads);
  tenfold::default_executor().run(job.tasks, task, &job);
  return job.seen;
}
