// Every instruction set but the baseline gives the same bits. Each is held to stored hashes, so a
// machine with just one of them still tests the promise. A change to the order of arithmetic
// changes them: the failure prints the new lines for stored_hashes.inc.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "api/prepared_call.hpp"
#include "core/text.hpp"
#include "cpu/instruction_sets.hpp"
#include "tenfold/typed_view.hpp"

namespace tenfold::test {
namespace {

constexpr std::size_t kElements = 72'000;

enum class Data {
  /// Magnitudes near 1, so that every order of arithmetic rounds differently.
  tame,
  /// Zeros of both signs and some ones, with a rare NaN or infinity.
  special,
  /// Any finite value.
  wild,
};

/// From integer arithmetic alone, which is the same everywhere.
std::vector<std::byte> elements_of(DType dtype, Data data) {
  std::mt19937_64 engine(static_cast<std::uint64_t>(dtype));
  const std::size_t size = size_of(dtype);
  const std::uint64_t sign = std::uint64_t{1} << (8 * size - 1);
  const std::uint64_t infinity = bits_of_infinity(dtype);
  const std::uint64_t binade = infinity & (0 - infinity);
  std::vector<std::byte> bytes((kElements + 1) * size);
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    std::uint64_t bits = engine();
    const std::uint64_t choice = engine() % 1024;
    if (is_float(dtype)) {
      const std::uint64_t one = infinity >> 1U & infinity;
      const std::uint64_t special = choice == 0   ? infinity
                                    : choice < 4  ? infinity + binade / 2 + choice
                                    : choice < 64 ? one
                                                  : 0;
      const std::uint64_t magnitude = data == Data::special ? special
                                      : data == Data::wild  ? bits % infinity
                                                           : one - 2 * binade + bits % (4 * binade);
      bits = magnitude | (choice % 3 == 0 ? sign : 0);
    } else if (dtype == DType::boolean) {
      bits = choice % 8 != 0 ? 1 : 0;
    }
    std::memcpy(&bytes[at], &bits, size);
  }
  return bytes;
}

struct Shape {
  Dims extents;
  Dims axes;
};

void add_to_hash(std::uint64_t& hash, const std::vector<std::uint64_t>& words) {
  for (const std::uint64_t word : words) hash = (std::rotl(hash, 29) ^ word) * 0x9E3779B97F4A7C15U;
}

void add_call(std::uint64_t& hash, const cpu::KernelTable& table, const OpRow& row,
              const View& input, const Axes& axes, Options options) {
  options.wrap = true;
  View other = input;
  other.data = static_cast<const std::byte*>(input.data) + size_of(input.dtype);
  // Weights are the same for each index of the first axis. They are tame, since zeros would make a
  // mean NaN whether or not it passed over one.
  static std::map<DType, std::vector<std::byte>> weights;
  if (row.options.has(Option::weight) && input.shape[0] % 5 == 0) {
    static const std::vector<std::byte> counts = elements_of(DType::uint8, Data::tame);
    options.weight = View{counts.data(), DType::uint8, input.shape};
  }
  if (is_weighted(row)) {
    if (!weights.contains(input.dtype)) weights[input.dtype] = elements_of(input.dtype, Data::tame);
    other.data = weights[input.dtype].data() + size_of(input.dtype);
    other.shape[0] = 1;
  }
  const std::array operands = {input, other};
  // A float64 result shows what rounding to the usual type would hide.
  const bool widens =
      lets_caller_choose_dtype(row) && is_float(input.dtype) && input.shape[0] % 2 == 0;
  const DType dtype =
      widens || options.weight ? DType::float64 : result_dtype(row.op, input.dtype, input.dtype);
  const Dims shape = row.epilogue == Epilogue::none ? result_shape(input.shape, axes) : input.shape;
  const auto count = static_cast<std::size_t>(element_count(shape));
  std::vector<std::uint64_t> words(row.results * count);
  const std::array outputs = {MutableView{words.data(), dtype, shape},
                              MutableView{words.data() + count, second_dtype(row, dtype), shape}};
  try {
    api::evaluate_on(table, row.op, std::span(operands).first(operands_of(row)), axes,
                     std::span(outputs).first(row.results), options);
  } catch (const Error& error) {
    // An arg op has no index for a set in which nothing counts.
    if (error.code() != ErrorCode::empty_reduction) throw;
    words.clear();
  }
  add_to_hash(hash, words);
}

/// Each domain has one hash, for the ops that round.
void add_domains(std::map<std::string_view, std::uint64_t>& hashes, const cpu::KernelTable& table,
                 const void* elements, DType dtype) {
  constexpr std::int64_t kLength = 1500;
  std::vector<std::int64_t> labels(kLength);
  for (std::int64_t i = 0; std::int64_t& label : labels) label = (i = (i * 31 + 7) % 1009) % 5;
  const std::vector<std::int64_t> offsets = {0, 3, 20, 100, 700, kLength};
  for (const Options& options :
       {Options{.domain = Groups{view(labels), 5}}, Options{.domain = Segments{view(offsets)}},
        Options{.domain = Windows{150, 1}}, Options{.domain = Prefixes{}}}) {
    for (const Dims& shape : {Dims{kLength}, Dims{kLength, 9}}) {
      const Series series(shape, {0}, options);
      const Dims results =
          describe_results(Op::sum, View{elements, dtype, shape}, {0}, options).shape;
      std::vector<std::uint64_t> words(static_cast<std::size_t>(element_count(results)));
      for (const Op op :
           {Op::nanmean, Op::l2, Op::prod, Op::logsumexp, Op::nanstd, Op::nankurtosis}) {
        api::evaluate_on(table, op, View{elements, dtype, shape}, {0},
                         MutableView{words.data(), DType::float64, results}, options);
        add_to_hash(hashes[name_of(series.kind)], words);
      }
      const View later = {static_cast<const std::byte*>(elements) + size_of(dtype), dtype, shape};
      api::evaluate_on(table, Op::nancorrelation, {View{elements, dtype, shape}, later}, {0},
                       MutableView{words.data(), DType::float64, results}, options);
      add_to_hash(hashes[name_of(series.kind)], words);
    }
  }
}

std::map<std::string_view, std::uint64_t> hashes_on(const cpu::KernelTable& table) {
  const std::vector<Shape> shapes = {{{131, 3}, {1}},
                                     {{70, 11}, {1}},
                                     {{21, 29}, {1}},
                                     {{10, 77}, {1}},
                                     {{5, 531}, {1}},
                                     {{7, 150}, {0}},
                                     {{50, 37}, {0}},
                                     {{801, 3}, {0}},
                                     {{20, 9, 5}, {1}},
                                     {{18, 2, 20}, {0, 2}},
                                     {{2, 3, 2, 3, 2, 3}, {0, 2, 4}}};
  const std::vector<std::byte> mask = elements_of(DType::boolean, Data::tame);
  std::map<std::string_view, std::uint64_t> hashes;
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64,
                            DType::uint8, DType::int32, DType::int64}) {
    for (const Data data : {Data::tame, Data::special, Data::wild}) {
      if (!is_float(dtype) && data != Data::tame) continue;
      const std::vector<std::byte> elements = elements_of(dtype, data);
      if (is_float(dtype) && size_of(dtype) >= 4)
        add_domains(hashes, table, elements.data(), dtype);
      for (const OpRow& row : op_table()) {
        // Order statistics and histograms are exact, and are tested as such.
        if (selects(row) || has_bins(row)) continue;
        std::uint64_t& hash = hashes[row.name];
        for (const auto& [extents, axes] : shapes) {
          const View input = {elements.data(), dtype, extents};
          add_call(hash, table, row, input, axes, {});
          if (data == Data::tame)
            add_call(hash, table, row, input, axes,
                     {.mask = View{mask.data(), DType::boolean, extents}});
        }
        // One row that is read as several streams, and in several chunks.
        if (data == Data::tame && is_float(dtype) && size_of(dtype) >= 4)
          add_call(hash, table, row, {elements.data(), dtype, {1, kElements - 5}}, {1}, {});
      }
    }
  }
  return hashes;
}

TEST(SameBits, OnEveryInstructionSetAsStored) {
  const std::map<std::string_view, std::uint64_t> stored = {
#include "cpu/stored_hashes.inc"
  };
  // Two ops with one hash would show that the data does not tell them apart.
  std::map<std::uint64_t, std::string_view> owners;
  for (const auto& [name, hash] : stored)
    EXPECT_TRUE(owners.emplace(hash, name).second) << name << " and " << owners[hash];
  int tested = 0;
  for (const cpu::KernelTable* table : cpu::runnable_tables()) {
    if (std::string_view(table->name) == "baseline") continue;
    ++tested;
    std::string changed;
    for (const auto& [name, hash] : hashes_on(*table)) {
      if (!stored.contains(name) || stored.at(name) != hash)
        changed += formatted("{{\"{}\", {:#018x}}},\n", name, hash);
    }
    EXPECT_TRUE(changed.empty()) << table->name << " gives\n" << changed;
  }
  if (tested == 0) GTEST_SKIP() << "this CPU has only the baseline";
}

}  // namespace
}  // namespace tenfold::test
