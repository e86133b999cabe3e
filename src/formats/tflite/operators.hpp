#pragma once

// What TFLite's operators mean, as the graph's nodes.

#include "formats/tflite/schema.hpp"
#include "formats/tflite/table.hpp"
#include "graph/builder.hpp"

namespace tenfold::tflite {

/// A real number is `scale` times the distance of an integer from `zero`.
struct Quantization {
  friend bool operator==(const Quantization&, const Quantization&) = default;

  double scale;
  double zero;
  /// False if it is by channel, or custom.
  bool uniform;
};

struct Operand {
  std::string_view name = {};
  graph::Type type = {};
  std::optional<Quantization> quantization = {};
  /// `kOmitted` until something gives it.
  graph::ValueId id = graph::kOmitted;
};

struct Operation {
  [[nodiscard]] bool has(std::size_t input) const {
    return input < inputs.size() && inputs[input] != nullptr;
  }
  /// These throw if there is none.
  [[nodiscard]] const Operand& operand(std::size_t input) const;
  [[nodiscard]] graph::ValueId in(std::size_t input) const { return operand(input).id; }
  [[nodiscard]] const Operand& result() const;
  [[nodiscard]] DType result_dtype() const;
  /// The integer type that its options ask for, which the runtime prefers to the result's own.
  [[nodiscard]] DType index_dtype(OptionsTag tag) const;
  /// As in the runtime, options of another kind count as none.
  [[nodiscard]] Table options(OptionsTag tag) const;

  std::string_view name;
  Table table;
  /// Null where omitted.
  std::vector<const Operand*> inputs;
  std::vector<const Operand*> outputs;
};

/// The outputs; none for an operator that Tenfold does not know.
graph::Builder::Values translate(graph::Builder& b, const Operation& operation);

/// The same for the reductions alone, and for QUANTIZE and DEQUANTIZE; otherwise `kOmitted`.
graph::ValueId translate_reduction(graph::Builder& b, const Operation& operation);
graph::ValueId translate_requantization(graph::Builder& b, const Operation& operation);

}  // namespace tenfold::tflite
