// Protobuf's text format. Its own parser needs libprotobuf, which is not linked.

#include <algorithm>
#include <charconv>

#include "core/text.hpp"
#include "formats/caffe/field.hpp"
#include "graph/graph.hpp"

namespace tenfold::caffe {
namespace {

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_.+-").find(c) != std::string_view::npos;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
    if (rest_.substr(0, 4).find('\0') != std::string_view::npos)
      place_.fail("it is binary or UTF-16; a prototxt must be UTF-8 text");
  }

  /// `closing` is 0 at the top, where the text ends the message.
  void read_fields(Field& message, char closing, int depth) {
    if (depth > graph::kMaxNesting)
      place_.fail(formatted("its blocks are nested over {} deep", graph::kMaxNesting));
    while (closing == 0 ? !at_end() : !take(closing)) {
      if (at_end())
        message.place.fail(formatted("the block {} is never closed", in_quotes(message.name)));
      const Place place = place_;
      const std::string_view name = word("the name of a field");
      const bool colon = take(':');
      const auto add = [&] {
        read_value(message.fields.emplace_back(Field{name, place, {}, {}, {}}), colon, depth);
      };
      if (!take('[')) {
        add();
      } else if (!take(']')) {
        for (add(); take(',');) add();
        if (!take(']')) expected("a comma or ]");
      }
      static_cast<void>(take(',') || take(';'));
    }
  }

 private:
  std::string_view advance(std::size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    rest_.remove_prefix(passed.size());
    for (std::size_t i = 0; i < passed.size(); ++i) {
      const char next = i + 1 < passed.size() ? passed[i + 1] : rest_.empty() ? '\0' : rest_[0];
      if (passed[i] == '\n' || (passed[i] == '\r' && next != '\n')) {
        place_ = {place_.line + 1, 1};
      } else if ((static_cast<unsigned char>(passed[i]) & 0xC0U) != 0x80U) {
        // Columns count characters, not the further bytes of one.
        ++place_.column;
      }
    }
    return passed;
  }

  /// Passes space and comments.
  bool at_end() {
    while (advance(rest_.find_first_not_of(" \t\r\n\f\v")), rest_.starts_with('#'))
      advance(rest_.find_first_of("\r\n"));
    return rest_.empty();
  }

  bool take(char symbol) { return !at_end() && rest_[0] == symbol && !advance(1).empty(); }
  bool at_quote() { return !at_end() && (rest_[0] == '"' || rest_[0] == '\''); }

  [[noreturn]] void expected(std::string_view what) {
    if (at_end()) place_.fail(formatted("the file ends where {} should be", what));
    const bool ascii = static_cast<unsigned char>(rest_[0]) < 0x80U;
    place_.fail(formatted(
        "expected {}, not {}{}", what,
        in_quotes(rest_.substr(0, std::min<std::size_t>(rest_.find_first_of(" \t\r\n"), 40))),
        ascii ? "" : "; outside strings and comments, quotes and spaces must be plain ASCII"));
  }

  std::string_view word(std::string_view what) {
    if (at_end() || !is_in_word(rest_[0])) expected(what);
    return advance(
        static_cast<std::size_t>(std::ranges::find_if_not(rest_, &is_in_word) - rest_.begin()));
  }

  char escape() {
    constexpr std::string_view kLetters = "abfnrtv\\'\"?";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"?";
    if (!rest_.empty() && kLetters.find(rest_[0]) != std::string_view::npos)
      return kMeanings[kLetters.find(advance(1)[0])];
    const bool hexadecimal = rest_.starts_with('x');
    const std::string_view digits = rest_.substr(0, 3);
    unsigned code = 0;
    const auto parsed = std::from_chars(digits.begin() + (hexadecimal ? 1 : 0), digits.end(), code,
                                        hexadecimal ? 16 : 8);
    if (parsed.ec != std::errc())
      place_.fail("a backslash in a string must begin an escape; write \\\\ for one itself");
    advance(static_cast<std::size_t>(parsed.ptr - digits.begin()));
    return static_cast<char>(code);
  }

  void append_string(std::string& value) {
    const Place opening = place_;
    const char quote = advance(1)[0];
    while (true) {
      if (rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r')
        opening.fail("the string is not closed on its line");
      const char next = advance(1)[0];
      if (next == quote) return;
      value += next == '\\' ? escape() : next;
    }
  }

  void read_value(Field& field, bool colon, int depth) {
    if (take('{')) return read_fields(field, '}', depth + 1);
    if (take('<')) return read_fields(field, '>', depth + 1);
    if (!colon) expected(formatted("a colon or a brace after {}", in_quotes(field.name)));
    field.kind = at_quote() ? Field::Kind::string : Field::Kind::word;
    if (field.kind == Field::Kind::word)
      field.value = take('-') ? formatted("-{}", word("a number")) : std::string(word("a value"));
    // Strings side by side are one.
    while (field.kind == Field::Kind::string && at_quote()) append_string(field.value);
  }

  std::string_view rest_;
  Place place_;
};

}  // namespace

Field parse(std::string_view text) {
  Field network = {"a network", {}, {}, {}, {}};
  Parser(text).read_fields(network, 0, 0);
  return network;
}

}  // namespace tenfold::caffe
