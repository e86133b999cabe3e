#pragma once

// All that passes between the extension, which is compiled for one release of OpenVINO, and the
// rest of Tenfold. It is C++17, and has no `std::string`, whose layout differs between releases.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace tenfold::openvino::bridge {

struct Type {
  /// As OpenVINO names it, such as "f32".
  std::string_view element;
  /// -1 for a dynamic extent, and nothing for a dynamic rank.
  std::optional<std::vector<std::int64_t>> shape = {};
  /// The elements, where they are known.
  const void* data = nullptr;
};

struct Port {
  std::size_t layer;
  std::size_t output;
};

struct Layer {
  std::string_view name;
  std::string_view type;
  std::string_view version;
  std::vector<std::pair<std::string_view, std::string_view>> attributes = {};
  std::vector<Port> inputs = {};
  std::vector<Type> outputs = {};
};

/// One op that takes the place of some layers.
struct Replacement {
  /// All that the op needs to know, as text, so that a model which holds it can be stored.
  std::string_view recipe;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// Each layer comes after those that it reads. `results` are the ports that something else reads.
/// `report` gets a line of JSON for each replacement, and for each reduction that is left.
void partition(const std::vector<Layer>& layers, const std::vector<Port>& results, bool takes_all,
               const std::function<void(const Replacement&)>& replace,
               const std::function<void(std::string_view)>& report);

/// What OpenVINO gives one run.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual void* output(std::size_t index, const std::vector<std::int64_t>& shape) = 0;
  [[nodiscard]] virtual int concurrency() const = 0;
  virtual void run(std::size_t count, void (*task)(void*, std::size_t), void* context) = 0;
};

/// A recipe, made ready for inputs of certain element types. Many threads may run it at once.
class Program {
 public:
  /// Only the inputs' element types count. They may be narrower than they were in the model.
  static std::shared_ptr<Program> load(std::string_view recipe, const std::vector<Type>& inputs);

  virtual ~Program() = default;

  [[nodiscard]] virtual std::vector<Type> results(const std::vector<Type>& inputs) const = 0;
  virtual void run(const std::vector<Type>& inputs, Runtime& runtime) = 0;
};

}  // namespace tenfold::openvino::bridge
#pragma GCC visibility pop
