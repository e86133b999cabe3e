#include "formats/npy/npy.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "formats/npy/descriptor.hpp"

namespace tenfold::npy {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// Reads the header: a Python dictionary of a string, a bool and a tuple of integers.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Listing parse() {
    Listing listing = {};
    Layout& layout = listing.layout;
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        read_dtype(listing);
        seen |= 1U;
      } else if (key == "fortran_order") {
        layout.fortran_order = accept("True");
        if (!layout.fortran_order) expect("False");
        seen |= 2U;
      } else if (key == "shape") {
        layout.shape = extents();
        seen |= 4U;
      } else {
        damaged("descr, fortran_order or shape");
      }
      if (!accept(",") && !rest_.starts_with('}')) damaged("a comma");
    }
    if (seen != 7U) damaged("descr, fortran_order and shape");
    return listing;
  }

  /// The size of an element, if its dtype is refused but has one.
  [[nodiscard]] std::optional<std::size_t> foreign_size() const { return foreign_size_; }

 private:
  [[noreturn]] static void damaged(std::string_view expected) {
    fail(ErrorCode::bad_file, "the header is damaged: expected {}", expected);
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(token);
  }

  /// Only short, printable text, since it may be shown in a message.
  std::string_view quoted() {
    accept("u");  // Python 2 marked its Unicode strings.
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    const bool printable = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
    if (quote == '\0' || text.size() == rest_.size() || text.size() > 64 || !printable) {
      damaged("a quoted name");
    }
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  void read_dtype(Listing& listing) {
    skip_spaces();
    if (rest_.starts_with('[') || rest_.starts_with('(')) {
      skip_fields();
      listing.dtype = "records";
      listing.refusal = "it holds records; save one numeric field";
      return;
    }
    listing.dtype = quoted();
    try {
      read_descriptor(listing.dtype, listing.layout);
      listing.dtype = name_of(listing.layout.dtype);
    } catch (const Error& error) {
      listing.refusal = error.what();
      foreign_size_ = foreign_size_of(listing.dtype);
      if (listing.dtype.ends_with("c8")) listing.dtype = "complex64";
      if (listing.dtype.ends_with("c16")) listing.dtype = "complex128";
    }
  }

  void skip_fields() {
    std::size_t depth = 0;
    char quote = '\0';
    for (std::size_t at = 0; at < rest_.size(); ++at) {
      const char c = rest_[at];
      if (quote != '\0') {
        at += c == '\\' ? 1 : 0;
        quote = c == quote ? '\0' : quote;
      } else if (c == '\'' || c == '"') {
        quote = c;
      } else if (c == '[' || c == '(') {
        ++depth;
      } else if ((c == ']' || c == ')') && --depth == 0) {
        return rest_.remove_prefix(at + 1);
      }
    }
    damaged("the end of the list of fields");
  }

  Dims extents() {
    Dims shape;
    expect("(");
    while (!accept(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) damaged("an extent from 0 to 2^63 - 1");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      shape.push_back(extent);
      accept("L");  // Python 2 marked its long integers.
      if (!accept(",") && !rest_.starts_with(')')) damaged("a comma");
    }
    return shape;
  }

  std::string_view rest_;
  std::optional<std::size_t> foreign_size_;
};

std::string_view what_it_is_instead(std::string_view file) {
  if (file.empty()) return "it is empty";
  if (file.starts_with("PK"))
    return "it is a zip archive, such as .npz; take one array out of it first";
  if (file.starts_with("\x1f\x8b")) return "it is compressed with gzip; decompress it first";
  if (file.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; run git lfs pull";
  return "it does not begin with NumPy's signature";
}

Listing read_unnamed(std::string_view file) {
  if (file.empty() || !kMagic.starts_with(file.substr(0, kMagic.size()))) {
    fail(ErrorCode::bad_file, "not a .npy file: {}", what_it_is_instead(file));
  }
  const auto take = [&file](std::size_t size) {
    if (file.size() < size) fail(ErrorCode::bad_file, "truncated: it ends inside its header");
    const std::string_view taken = file.substr(0, size);
    file.remove_prefix(size);
    return taken;
  };
  take(kMagic.size());
  const unsigned major = static_cast<unsigned char>(take(1)[0]);
  const unsigned minor = static_cast<unsigned char>(take(1)[0]);
  if (major < 1 || major > 3 || minor != 0) {
    fail(ErrorCode::bad_file, "format version {}.{} is not 1.0, 2.0 or 3.0", major, minor);
  }
  std::size_t header_bytes = 0;
  for (unsigned byte = 0; byte < (major == 1 ? 2U : 4U); ++byte) {
    header_bytes |= std::size_t{static_cast<unsigned char>(take(1)[0])} << (8 * byte);
  }
  if (header_bytes > kMaxHeaderBytes) {
    fail(ErrorCode::limit_exceeded, "its header claims {} bytes; the limit is {}", header_bytes,
         kMaxHeaderBytes);
  }
  HeaderParser parser(take(header_bytes));
  Listing listing = parser.parse();
  if (!listing.refusal.empty()) {
    const std::size_t size = parser.foreign_size().value_or(0);
    if (size > 0 && std::cmp_less(file.size() / size, element_count(listing.layout.shape))) {
      fail(ErrorCode::bad_file, "truncated: its shape needs more than its {} bytes of data, and {}",
           file.size(), listing.refusal);
    }
    return listing;
  }
  listing.array.emplace(listing.layout, std::as_bytes(std::span(file)));
  // Each call of numpy.save on an open file adds an array.
  if (is_marked(file.substr(listing.layout.data_bytes())))
    fail(ErrorCode::bad_file, "it holds several arrays, one after another; save them as .npz");
  return listing;
}

}  // namespace

Dims Layout::strides() const {
  if (!fortran_order) return dense_strides(shape, dtype);
  Dims reversed = shape;
  std::ranges::reverse(reversed);
  reversed = dense_strides(reversed, dtype);
  std::ranges::reverse(reversed);
  return reversed;
}

std::size_t Layout::data_bytes() const {
  dense_strides(shape, dtype);  // Refuses a size that overflows.
  return static_cast<std::size_t>(element_count(shape)) * size_of(dtype);
}

Array::Array(const Layout& layout, std::span<const std::byte> bytes)
    : layout_(layout), data_(bytes.data()) {
  if (bytes.size() < layout.data_bytes()) {
    fail(ErrorCode::bad_file, "truncated: {}{} needs {} bytes of data, but there are {}",
         name_of(layout.dtype), to_string(layout.shape), layout.data_bytes(), bytes.size());
  }
}

bool is_marked(std::string_view file) { return file.starts_with(kMagic); }

Listing list(std::span<const std::byte> file) {
  return read_unnamed({reinterpret_cast<const char*>(file.data()), file.size()});
}

Array read(std::span<const std::byte> file, std::string_view name) {
  try {
    const Listing listing = list(file);
    if (!listing.array) fail(ErrorCode::unsupported_dtype, "{}", listing.refusal);
    return *listing.array;
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", name, error.what());
  }
}

std::string header_of(const Layout& layout) {
  std::string text = formatted("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                               descriptor_of(layout), layout.fortran_order ? "True" : "False",
                               joined(layout.shape), layout.shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes.
  constexpr std::size_t kPrefixBytes = kMagic.size() + 4;
  text.append(63 - (kPrefixBytes + text.size()) % 64, ' ').push_back('\n');
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

}  // namespace tenfold::npy
