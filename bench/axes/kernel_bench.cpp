// Prepared plans on one thread, for tuning without Python. `share` is the part of the speed of a
// plain read of the same bytes. Arguments such as sum:float32:4096x4096:0,1 replace the built-in
// cases.

#include <benchmark/benchmark.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "../harness/read_ceiling.hpp"
#include "core/real.hpp"
#include "tenfold/tenfold.hpp"

namespace {

using namespace tenfold;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

Dims parse_dims(const std::string& text, char separator) {
  Dims dims;
  for (const std::string& part : split(text, separator)) dims.push_back(std::stoll(part));
  return dims;
}

/// As NumPy allocates.
std::vector<std::byte> on_huge_pages(std::size_t size) {
  constexpr std::size_t kPage = 4096;
  std::vector<std::byte> bytes;
  bytes.reserve(size);
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(bytes.data())) % kPage;
  if (size > skipped) madvise(bytes.data() + skipped, size - skipped, MADV_HUGEPAGE);
  bytes.resize(size);
  return bytes;
}

/// Floats in [0.5, 1.5), integers in [0, 100), and bools true once in 60,000.
std::vector<std::byte> random_bytes(DType dtype, std::size_t count) {
  constexpr std::size_t kPeriod = 120'011;
  const std::size_t size = size_of(dtype);
  std::vector<std::byte> bytes = on_huge_pages(count * size);
  std::mt19937 engine(0);
  std::uniform_real_distribution<double> unit;
  for (std::size_t i = 0; i < std::min(count, kPeriod); ++i) {
    const double x = unit(engine);
    const double value = is_float(dtype) ? 0.5 + x : is_integer(dtype) ? 100 * x : x < 1. / 60'000;
    store_real(value, dtype, false, &bytes[i * size]);
  }
  for (std::size_t i = kPeriod * size; i < bytes.size(); ++i) bytes[i] = bytes[i - kPeriod * size];
  return bytes;
}

template <class Body>
double seconds_of(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void run_case(benchmark::State& state, const std::string& spec) {
  const std::vector<std::string> fields = split(spec, ':');
  const Op op = parse_op(fields.at(0));
  const DType dtype = parse_dtype(fields.at(1));
  const Dims shape = parse_dims(fields.at(2), 'x');
  const Axes axes(parse_dims(fields.at(3), ','));
  const MutableView output = {nullptr, result_dtype(op, dtype), result_shape(shape, axes)};
  const Plan plan(op, {nullptr, dtype, shape}, axes, output);
  const auto input = random_bytes(dtype, static_cast<std::size_t>(element_count(shape)));
  auto result =
      on_huge_pages(static_cast<std::size_t>(element_count(output.shape)) * size_of(output.dtype));
  const auto execute = [&] { plan.execute(input.data(), result.data()); };
  for ([[maybe_unused]] auto iteration : state) execute();
  state.SetBytesProcessed(state.iterations() * std::ssize(input));

  // The best of many, side by side, since a shared machine drifts.
  double ours = 1e9;
  double read = 1e9;
  for (double spent = 0; spent < 0.4;) {
    spent += seconds_of([&] {
      for (int i = 0; i < 3; ++i) ours = std::min(ours, seconds_of(execute));
      read = std::min(read, seconds_of([&] { read_ceiling(input.data(), input.size(), 1, 4); }));
    });
  }
  state.counters["best_us"] = ours * 1e6;
  state.counters["share"] = read / ours;
}

std::vector<std::string> built_in_cases() {
  std::vector<std::string> cases = {"sum:float32:4x8:1"};
  // Rows, columns, narrow columns, short rows and folded columns, in the cache and beyond it.
  for (const char* layout : {"256x768:1", "16384x768:1", "256x768:0", "16384x768:0", "4000000x3:0",
                             "4000000x3:1", "100000x2x60:0,2"}) {
    for (const char* op :
         {"sum:float32", "sum:float64", "sum:bfloat16", "sum:int32", "l2:float32", "prod:float32",
          "max:float32", "max:uint8", "any:bool", "argmax:float32", "logsumexp:float32"}) {
      cases.push_back(std::string(op) + ":" + layout);
    }
  }
  return cases;
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  set_num_threads(1);
  const std::vector<std::string> asked(argv + 1, argv + argc);
  for (const std::string& spec : asked.empty() ? built_in_cases() : asked) {
    benchmark::RegisterBenchmark(spec.c_str(), run_case, spec);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
