// Takes data through Arrow's C data interface, and shows its buffers to the package as NumPy's
// arrays. What the types mean is left to the package.

#include "arrow.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <unordered_map>

#include "arrays.hpp"
#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "gil.hpp"

namespace tenfold::python {
namespace {

// The layouts of these three are fixed by the interface.

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t child_count;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t buffer_count;
  std::int64_t child_count;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

/// A column of a table of lists needs 3 levels.
constexpr int kMostNesting = 32;

template <class Struct>
struct Owned : Struct {
  Owned() : Struct{} {}
  /// The interface moves a struct by copying it, and marking the original as released.
  Owned(nb::handle capsule, const char* name) : Struct{} {
    auto* given = static_cast<Struct*>(PyCapsule_GetPointer(capsule.ptr(), name));
    if (given == nullptr) throw nb::python_error();
    if (given->release == nullptr)
      fail(ErrorCode::invalid_argument, "the {} was already used", name);
    static_cast<Struct&>(*this) = *given;
    given->release = nullptr;
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

/// One array of a tree, whose root it keeps alive.
struct Node {
  [[nodiscard]] Node child(std::int64_t index) const {
    if (index < 0 || index >= array->child_count) throw nb::index_error();
    return {root, array->children[index]};
  }
  [[nodiscard]] Node dictionary() const {
    if (array->dictionary == nullptr)
      fail(ErrorCode::invalid_argument, "the dictionary is missing");
    return {root, array->dictionary};
  }
  [[nodiscard]] const std::byte* address(std::int64_t index) const {
    if (index < 0 || index >= array->buffer_count) throw nb::index_error();
    return static_cast<const std::byte*>(array->buffers[index]);
  }

  std::shared_ptr<const Owned<ArrowArray>> root;
  const ArrowArray* array;
};

/// The first so many bytes of a buffer, or None if it is absent.
nb::object buffer_of(nb::pointer_and_handle<Node> node, std::int64_t index, std::int64_t bytes) {
  const std::byte* data = node.p->address(index);
  if (data == nullptr) return nb::none();
  return make_array(descr_of(DType::uint8), {bytes}, {1}, data, node.h);
}

/// The bytes of one string. `layout` is the letter of its format: 'u' has offsets of 4 bytes, 'U'
/// of 8, and 'v' has views of 16, each of which holds a short string or points at a long one.
std::string_view string_at(const Node& node, char layout, std::int64_t place) {
  const auto text = [](const std::byte* data, std::int64_t size) {
    return std::string_view(reinterpret_cast<const char*>(data), static_cast<std::size_t>(size));
  };
  const std::byte* index = node.address(1);
  if (layout == 'v') {
    const std::byte* view = index + 16 * place;
    const auto word = [view](std::ptrdiff_t at) {
      return read_element<std::int32_t>(view + 4 * at);
    };
    return text(word(0) <= 12 ? view + 4 : node.address(2 + word(2)) + word(3), word(0));
  }
  const auto offset = [=](std::int64_t at) -> std::int64_t {
    return layout == 'U' ? read_element<std::int64_t>(index + 8 * at)
                         : read_element<std::int32_t>(index + 4 * at);
  };
  return text(node.address(2) + offset(place), offset(place + 1) - offset(place));
}

/// Numbers `count` strings from `first` on in the order of their first appearance, and a null -1.
/// Returns the numbers, and the distinct strings as bytes.
nb::tuple number_strings(const Node& node, char layout, std::int64_t first, std::int64_t count) {
  const nb::object numbers = make_array(descr_of(DType::int64), {count}, {8});
  auto* to = static_cast<std::int64_t*>(PyArray_DATA(as_array(numbers)));
  std::vector<std::string_view> distinct;
  without_gil_if_long(count, [&] {
    std::unordered_map<std::string_view, std::int64_t> known;
    const std::byte* validity = node.array->null_count != 0 ? node.address(0) : nullptr;
    for (std::int64_t place = first; place < first + count; ++place) {
      if (validity != nullptr &&
          (validity[place / 8] >> place % 8 & std::byte{1}) == std::byte{0}) {
        *to++ = -1;
        continue;
      }
      const auto [entry, is_new] =
          known.try_emplace(string_at(node, layout, place), std::ssize(known));
      if (is_new) distinct.push_back(entry->first);
      *to++ = entry->second;
    }
  });
  nb::list strings;
  for (const std::string_view each : distinct) strings.append(bytes_of(each));
  return nb::make_tuple(numbers, strings);
}

/// The name of an extension type, which gives the values a meaning of its own; or nothing.
std::string_view extension_of(const ArrowSchema& schema) {
  if (schema.metadata == nullptr) return {};
  const auto* at = reinterpret_cast<const std::byte*>(schema.metadata);
  const auto number = [&at] { return read_element<std::int32_t>(std::exchange(at, at + 4)); };
  const auto text = [&] {
    const auto size = static_cast<std::size_t>(number());
    return std::string_view(reinterpret_cast<const char*>(std::exchange(at, at + size)), size);
  };
  for (std::int32_t left = number(); left > 0; --left) {
    const std::string_view key = text();
    const std::string_view value = text();
    if (key == "ARROW:extension:name") return value;
  }
  return {};
}

/// The format, the name, the flags, any extension's name, the children and any dictionary.
nb::tuple described(const ArrowSchema& schema, int depth = 0) {
  if (depth > kMostNesting)
    fail(ErrorCode::limit_exceeded, "the Arrow type is nested over {} deep", kMostNesting);
  nb::list children;
  for (std::int64_t i = 0; i < schema.child_count; ++i)
    children.append(described(*schema.children[i], depth + 1));
  return nb::make_tuple(schema.format, schema.name != nullptr ? schema.name : "", schema.flags,
                        extension_of(schema), children,
                        schema.dictionary != nullptr
                            ? nb::object(described(*schema.dictionary, depth + 1))
                            : nb::none());
}

nb::tuple read_array(nb::handle schema, nb::handle array) {
  const Owned<ArrowSchema> type(schema, "arrow_schema");
  const auto root = std::make_shared<const Owned<ArrowArray>>(array, "arrow_array");
  return nb::make_tuple(described(type), std::vector<Node>{{root, root.get()}});
}

nb::tuple read_stream(nb::handle capsule) {
  Owned<ArrowArrayStream> stream(capsule, "arrow_array_stream");
  // A producer may run a query, on threads that need the GIL.
  const auto ask = [&stream](const auto& function, auto* into) {
    if (without_gil([&] { return function(&stream, into); }) == 0) return;
    const char* cause = stream.get_last_error(&stream);
    fail(ErrorCode::io, "the Arrow stream failed: {}", cause != nullptr ? cause : "no cause given");
  };
  Owned<ArrowSchema> type;
  ask(stream.get_schema, &type);
  std::vector<Node> chunks;
  for (;;) {
    const auto root = std::make_shared<Owned<ArrowArray>>();
    ask(stream.get_next, root.get());
    if (root->release == nullptr) return nb::make_tuple(described(type), chunks);
    chunks.push_back({root, root.get()});
  }
}

}  // namespace

void define_arrow(nb::module_& module) {
  nb::class_<Node>(module, "ArrowNode")
      .def_prop_ro("length", [](const Node& node) { return node.array->length; })
      .def_prop_ro("offset", [](const Node& node) { return node.array->offset; })
      .def_prop_ro("null_count", [](const Node& node) { return node.array->null_count; })
      .def("child", &Node::child)
      .def("dictionary", &Node::dictionary)
      .def("buffer", &buffer_of)
      .def("number_strings", &number_strings);
  module.def("read_arrow_array", &read_array);
  module.def("read_arrow_stream", &read_stream);
}

}  // namespace tenfold::python
