#include "formats/npy/descriptor.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"

namespace tenfold::npy {
namespace {

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr char kOtherOrder = kNativeOrder == '<' ? '>' : '<';

struct Spellings {
  DType dtype;
  /// The kind and the size in bytes, which is what NumPy writes.
  std::string_view code;
  /// Each is the letter of a C type. As in NumPy on 64-bit Linux, a long has 64 bits.
  std::string_view letters;
  /// These take no byte order.
  std::array<std::string_view, 6> names;
};

constexpr auto kSpellings = std::to_array<Spellings>({
    {DType::boolean, "b1", "?", {"bool", "bool_"}},
    {DType::int8, "i1", "b", {"int8", "byte"}},
    {DType::int16, "i2", "h", {"int16", "short"}},
    {DType::int32, "i4", "i", {"int32", "intc"}},
    {DType::int64, "i8", "lqnp", {"int64", "long", "longlong", "intp", "int", "int_"}},
    {DType::uint8, "u1", "B", {"uint8", "ubyte"}},
    {DType::uint16, "u2", "H", {"uint16", "ushort"}},
    {DType::uint32, "u4", "I", {"uint32", "uintc"}},
    {DType::uint64, "u8", "LQNP", {"uint64", "ulong", "ulonglong", "uintp", "uint"}},
    {DType::float16, "f2", "e", {"float16", "half"}},
    {DType::float32, "f4", "f", {"float32", "single"}},
    {DType::float64, "f8", "d", {"float64", "double", "float"}},
});

std::optional<DType> dtype_of(std::string_view type, bool has_order) {
  if (type.empty()) return std::nullopt;
  // NumPy reads the size as C does, so "f08" is "f8".
  const std::string_view size =
      type.substr(std::min(type.find_first_not_of(" +0", 1), type.size()));
  for (const Spellings& row : kSpellings) {
    const bool by_code = type[0] == row.code[0] && size == row.code.substr(1);
    const bool by_letter = type.size() == 1 && row.letters.find(type) != std::string_view::npos;
    if (by_code || by_letter || (!has_order && std::ranges::count(row.names, type) > 0))
      return row.dtype;
  }
  return std::nullopt;
}

std::string_view kind_of(std::string_view type) {
  if (type == "V2")
    return "raw bytes, perhaps bfloat16, which .npy cannot name; save it as float32";
  if (type == "V1" || type == "f1")
    return "raw bytes, perhaps 8-bit floats, which .npy cannot name; save it as .safetensors";
  // The letter c alone is a character, and with a size a complex number.
  switch (type.empty() ? '?' : type == "c" ? 'S' : type.front()) {
    case 'c':
    case 'F':
    case 'D':
    case 'G':
      return "complex; save its real and imaginary parts apart";
    case 'O':
      return "pickled Python objects; save it with a numeric dtype";
    case 'S':
    case 'U':
      return "text; save it with a numeric dtype";
    case 'M':
    case 'm':
      return "dates or durations; save it as int64";
    default:
      return "not supported; save it as bool, an integer, or a float of up to 64 bits";
  }
}

}  // namespace

void read_descriptor(std::string_view descriptor, Layout& layout) {
  const bool has_order = descriptor.find_first_of("<>|=") == 0;
  const std::string_view type = descriptor.substr(has_order ? 1 : 0);
  const std::optional<DType> dtype = dtype_of(type, has_order);
  if (!dtype) fail(ErrorCode::unsupported_dtype, "its dtype '{}' is {}", descriptor, kind_of(type));
  layout.dtype = *dtype;
  layout.byte_swapped = descriptor.front() == kOtherOrder && size_of(*dtype) > 1;
}

std::optional<std::size_t> foreign_size_of(std::string_view descriptor) {
  if (descriptor.size() < 3 || descriptor.find_first_of("<>|=") != 0 || descriptor[1] == 'O')
    return std::nullopt;
  const std::string_view digits = descriptor.substr(2);
  std::uint32_t count = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), count).ec != std::errc())
    return std::nullopt;
  // Unicode text is measured in characters of four bytes.
  return std::size_t{count} * (descriptor[1] == 'U' ? 4 : 1);
}

std::string descriptor_of(const Layout& layout) {
  const auto* row = std::ranges::find(kSpellings, layout.dtype, &Spellings::dtype);
  if (row == kSpellings.end())
    fail(ErrorCode::unsupported_dtype, ".npy has no {}", name_of(layout.dtype));
  const char order = layout.byte_swapped ? kOtherOrder : kNativeOrder;
  return formatted("{}{}", size_of(layout.dtype) == 1 ? '|' : order, row->code);
}

}  // namespace tenfold::npy
