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

/// Some of the input's lines, and the part of the result that goes with them.
struct Share {
  const std::byte* data;
  std::size_t lines;
  std::byte* result;
  std::size_t result_lines;
};

/// Each stream writes its part of the result as it goes, so that reading and writing overlap.
template <std::size_t kStreams>
[[gnu::always_inline]] inline std::uint64_t read_streams(const Share share) {
  const std::size_t each = share.lines / kStreams * kLine;
  const std::size_t written_each = share.result_lines / kStreams * kLine;
  HalfLine seen[2] = {};
  const auto read_line = [&seen](const std::byte* line) {
    for (std::size_t half = 0; half < 2; ++half) {
      HalfLine bits;
      std::memcpy(&bits, line + half * sizeof bits, sizeof bits);
      seen[half] |= bits;
    }
  };
  const auto write_line = [&seen](std::byte* line) {
    for (std::size_t half = 0; half < 2; ++half) {
      const HalfLine bits = seen[half];
      std::memcpy(line + half * sizeof bits, &bits, sizeof bits);
    }
  };
  const auto read_at = [&](std::size_t at) {
    for (std::size_t stream = 0; stream < kStreams; ++stream)
      read_line(share.data + stream * each + at);
  };
  std::size_t at = 0;
  for (std::size_t written = 0, owed = 0; written < written_each; at += kLine) {
    if (at < each) read_at(at);
    for (owed += written_each; owed >= each && written < written_each;
         owed -= each, written += kLine) {
      for (std::size_t stream = 0; stream < kStreams; ++stream)
        write_line(share.result + stream * written_each + written);
    }
  }
  for (; at < each; at += kLine) read_at(at);
  for (at = kStreams * each; at < share.lines * kLine; at += kLine) read_line(share.data + at);
  const HalfLine all = seen[0] | seen[1];
  return all[0] | all[1] | all[2] | all[3];
}

WIDEST_LOADS std::uint64_t read_lines(const Share& share, int streams) {
  return streams == 8 ? read_streams<8>(share) : read_streams<4>(share);
}

struct Job {
  Share whole;
  std::size_t tasks;
  int streams;
  std::atomic<std::uint64_t> seen = 0;
};

}  // namespace

std::uint64_t read_ceiling(const std::byte* data, std::size_t size, int threads, int streams,
                           std::byte* result, std::size_t result_size) {
  // Whole cache lines only, so that no load or store straddles two.
  const auto skipped_of = [](const std::byte* start, std::size_t bytes) {
    return std::min(bytes, (0 - reinterpret_cast<std::uintptr_t>(start)) % kLine);
  };
  const std::size_t skipped = skipped_of(data, size);
  const std::size_t unwritten = skipped_of(result, result_size);
  const std::size_t most_tasks = threads == 1 ? 1 : 8 * static_cast<std::size_t>(threads);
  Job job = {{data + skipped, (size - skipped) / kLine, result + unwritten,
              (result_size - unwritten) / kLine},
             std::clamp<std::size_t>(size / kBytesPerTask, 1, most_tasks),
             streams};
  const tenfold::Executor::Task task = [](void* context, std::size_t index) {
    Job& shared = *static_cast<Job*>(context);
    const auto start = [&](std::size_t lines, std::size_t part) {
      return lines * part / shared.tasks;
    };
    const auto& [data, lines, result, result_lines] = shared.whole;
    const Share share = {data + start(lines, index) * kLine,
                         start(lines, index + 1) - start(lines, index),
                         result + start(result_lines, index) * kLine,
                         start(result_lines, index + 1) - start(result_lines, index)};
    shared.seen |= read_lines(share, shared.streams);
  };
  tenfold::set_num_threads(threads);
  tenfold::default_executor().run(job.tasks, task, &job);
  return job.seen;
}
