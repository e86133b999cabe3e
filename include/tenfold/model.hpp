#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tenfold/executor.hpp"
#include "tenfold/export.h"
#include "tenfold/optimize.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// A result of a model: dense, row-major, and sharing memory with nothing but its copies.
struct ModelOutput {
  MutableView view;
  /// Keeps the elements alive.
  std::shared_ptr<void> owner;
};

/// An extent that is unknown, known, or symbolic (such as "batch").
using Extent = std::variant<std::monostate, std::int64_t, std::string>;

/// An input or an output of a model.
struct Port {
  std::string name;
  /// Nothing if it is unknown, or is a type that Tenfold does not compute with.
  std::optional<DType> dtype;
  /// Nothing if even the rank is unknown.
  std::optional<std::vector<Extent>> shape;
  /// An input that may be left out.
  bool has_default = false;
};

/// New members are added at the end, so set these by name.
struct RunOptions {
  /// Reduce with the slow reference implementation, as a second opinion.
  bool reference = false;
  /// Null for `default_executor()`.
  Executor* executor = nullptr;
};

struct ConvertOptions {
  /// From 13 on. By default, an ONNX model keeps its own, and another gets the first from 18 that
  /// has its ops.
  std::optional<std::int64_t> opset = {};
};

/// The reductions as a table for people or as JSON, or the graph for Graphviz.
enum class InspectFormat { text, json, dot };

/// A model with its shapes inferred. It is immutable and cheap to copy, and may be used from many
/// threads at once.
class TENFOLD_API Model {
 public:
  /// Reads ONNX, TFLite, OpenVINO IR or a Caffe prototxt. The model keeps a copy of its file and
  /// of its weights, each up to 1 GiB or an eighth of memory. A larger file is mapped: it may be
  /// replaced or removed while the model lives, but not written to.
  static Model load(const std::filesystem::path& path);
  /// A serialized model without external data.
  static Model from_bytes(std::string bytes);

  [[nodiscard]] std::vector<Port> inputs() const;
  [[nodiscard]] std::vector<Port> outputs() const;

  /// Throws what `run` would for a node or a type that Tenfold does not run.
  void check_runnable() const;
  [[nodiscard]] std::map<std::string, ModelOutput> run(const std::map<std::string, View>& inputs,
                                                       const RunOptions& options = {}) const;

  /// What `tenfold inspect` prints.
  [[nodiscard]] std::string inspect(InspectFormat format = InspectFormat::text) const;

  /// Standard ONNX with the same meaning. Throws, naming the node, unless Tenfold can run the
  /// model.
  [[nodiscard]] Model convert(const ConvertOptions& options = {}) const;

  /// A model with the same meaning, at the same opset. As in `save`, another format is converted
  /// first.
  [[nodiscard]] Model optimize(const OptimizeOptions& options = {}) const;
  /// What `optimize` did, if this model is its result.
  [[nodiscard]] std::optional<Optimization> optimization() const;

  /// Writes ONNX, with any external data beside it. A failure leaves earlier files whole.
  void save(const std::filesystem::path& path) const;
  /// The file that `save` writes, without the external data.
  [[nodiscard]] std::string to_bytes() const;

 private:
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace tenfold
