#include "formats/safetensors/safetensors.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <tuple>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"

namespace tenfold::safetensors {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLengthBytes = 8;
/// The format's own limit.
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
/// A header is an object of objects of lists.
constexpr int kMaxDepth = 8;

struct Type {
  /// One that Tenfold computes with takes its size from the dtype that will read it.
  constexpr Type(std::string_view spelling, DType own) : code(spelling), dtype(own) {}
  constexpr Type(std::string_view spelling, std::uint64_t width)
      : code(spelling), foreign_bits(width) {}

  [[nodiscard]] std::uint64_t bits() const { return dtype ? 8 * size_of(*dtype) : foreign_bits; }

  std::string_view code;
  std::optional<DType> dtype;
  std::uint64_t foreign_bits = 0;
};

constexpr auto kTypes = std::to_array<Type>({
    {"BOOL", DType::boolean},
    {"U8", DType::uint8},
    {"I8", DType::int8},
    {"F8_E4M3", DType::float8_e4m3fn},
    {"F8_E5M2", DType::float8_e5m2},
    {"U16", DType::uint16},
    {"I16", DType::int16},
    {"F16", DType::float16},
    {"BF16", DType::bfloat16},
    {"U32", DType::uint32},
    {"I32", DType::int32},
    {"F32", DType::float32},
    {"U64", DType::uint64},
    {"I64", DType::int64},
    {"F64", DType::float64},
    {"F4", 4},
    {"F6_E2M3", 6},
    {"F6_E3M2", 6},
    {"F8_E8M0", 8},
    {"F8_E4M3FNUZ", 8},
    {"F8_E5M2FNUZ", 8},
    {"C64", 64},
});

/// Reads the text once without keeping any of it, so that deep nesting takes no memory.
struct DepthCheck : nlohmann::json_sax<Json> {
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(string_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return ++depth <= kMaxDepth; }
  bool start_array(std::size_t /*size*/) override { return ++depth <= kMaxDepth; }
  bool end_object() override { return --depth >= 0; }
  bool end_array() override { return --depth >= 0; }
  bool parse_error(std::size_t place, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    bytes_read = place;
    return false;
  }

  int depth = 0;
  /// Up to a fault, and with its first byte.
  std::size_t bytes_read = 0;
};

Json object_in(std::string_view text, std::string_view what) {
  if (text.size() > kMaxHeaderBytes)
    fail(ErrorCode::limit_exceeded, "{} is over the limit of {} bytes", what, kMaxHeaderBytes);
  DepthCheck check;
  const bool is_json = Json::sax_parse(text, &check);
  if (check.depth > kMaxDepth)
    fail(ErrorCode::limit_exceeded, "{} is nested over {} deep", what, kMaxDepth);
  if (!is_json) {
    const std::string_view before = text.substr(0, std::max<std::size_t>(check.bytes_read, 1) - 1);
    fail(ErrorCode::bad_file, "{} is damaged: its JSON has a fault in line {}", what,
         std::ranges::count(before, '\n') + 1);
  }
  Json parsed = Json::parse(text);
  if (!parsed.is_object()) fail(ErrorCode::bad_file, "{} is damaged: it is no JSON object", what);
  return parsed;
}

std::vector<std::int64_t> counts_in(const Json& entry, const char* key, const std::string& name) {
  const auto list = entry.find(key);
  const auto is_count = [](const Json& each) {
    return each.is_number_unsigned() && each.get<std::uint64_t>() >> 63U == 0;
  };
  if (list == entry.end() || !list->is_array() || !std::ranges::all_of(*list, is_count))
    fail(ErrorCode::bad_file, "the {} of {} must be a list of counts", key, in_quotes(name));
  return *list;
}

Entry entry_of(const std::string& name, const Json& fields, std::string_view data) {
  if (!fields.is_object() || !fields.contains("dtype") || !fields["dtype"].is_string())
    fail(ErrorCode::bad_file, "the header gives no dtype for {}", in_quotes(name));
  Entry entry = {name, fields["dtype"], counts_in(fields, "shape", name), {}};
  const std::vector<std::int64_t> offsets = counts_in(fields, "data_offsets", name);
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    fail(ErrorCode::bad_file, "the data_offsets of {} are no start and end", in_quotes(name));
  if (std::cmp_greater(offsets[1], data.size())) {
    fail(ErrorCode::bad_file, "truncated: {} ends at byte {} of the data, but there are {}",
         in_quotes(name), offsets[1], data.size());
  }
  entry.bytes = data.substr(static_cast<std::size_t>(offsets[0]),
                            static_cast<std::size_t>(offsets[1] - offsets[0]));
  const auto* type = std::ranges::find(kTypes, entry.dtype, &Type::code);
  // As in the format's own reader, since the size of such a tensor cannot be checked.
  if (type == kTypes.end()) {
    fail(ErrorCode::bad_file, "the dtype of {} is {}, which is none of the format's, such as 'F32'",
         in_quotes(name), in_quotes(entry.dtype));
  }
  std::uint64_t bits = type->bits();
  bool overflows = false;
  for (const std::int64_t extent : entry.shape)
    overflows = __builtin_mul_overflow(bits, extent, &bits) || overflows;
  if (overflows || bits != 8 * entry.bytes.size()) {
    fail(ErrorCode::bad_file, "the shape and the dtype of {} do not fit its {} bytes",
         in_quotes(name), entry.bytes.size());
  }
  entry.read_as = type->dtype;
  if (type->dtype) entry.dtype = name_of(*type->dtype);
  if (type->code == "C64") entry.dtype = "complex64";
  return entry;
}

}  // namespace

bool is_marked(std::string_view file) {
  return file.size() > kLengthBytes && file[kLengthBytes] == '{' &&
         file.substr(4, 4) == std::string_view("\0\0\0\0", 4);
}

std::vector<Entry> read(std::string_view file) {
  if (file.size() < kLengthBytes) fail(ErrorCode::bad_file, "truncated: it has no header");
  std::uint64_t length = 0;
  for (std::size_t i = 0; i < kLengthBytes; ++i)
    length |= std::uint64_t{static_cast<unsigned char>(file[i])} << (8 * i);
  file.remove_prefix(kLengthBytes);
  if (length > file.size()) {
    fail(ErrorCode::bad_file, "truncated or damaged: its header claims {} bytes, but there are {}",
         length, file.size());
  }
  const Json header = object_in(file.substr(0, length), "its header");
  const std::string_view data = file.substr(length);
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) {
    check_interrupt();
    if (name != "__metadata__") entries.push_back(entry_of(name, fields, data));
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::tuple(entry.bytes.data(), entry.bytes.size(), std::string_view(entry.name));
  });
  const char* next = data.data();
  for (const Entry& entry : entries) {
    if (entry.bytes.data() != next) {
      fail(ErrorCode::bad_file, "the data of {} {}", in_quotes(entry.name),
           entry.bytes.data() < next ? "overlaps another tensor's" : "follows bytes of no tensor");
    }
    next += entry.bytes.size();
  }
  if (next != data.data() + data.size())
    fail(ErrorCode::bad_file, "it ends in bytes that belong to no tensor");
  return entries;
}

std::map<std::string, std::set<std::string>> shards_in(std::string_view index) {
  const Json all = object_in(index, "the index");
  const auto places = all.find("weight_map");
  if (places == all.end() || !places->is_object())
    fail(ErrorCode::bad_file, "it is no index of a sharded checkpoint: it has no weight_map");
  std::map<std::string, std::set<std::string>> shards;
  for (const auto& [tensor, shard] : places->items()) {
    const std::string file =
        std::filesystem::path(shard.is_string() ? shard.get<std::string>() : "").lexically_normal();
    if (file.empty() || file.find_first_of("/\0", 0, 2) != std::string::npos) {
      fail(ErrorCode::bad_file,
           "the index places {} in {}, but may name only files that lie beside it",
           in_quotes(tensor), printable(shard.dump()));
    }
    shards[file].insert(tensor);
  }
  return shards;
}

}  // namespace tenfold::safetensors
