#pragma once

#include "formats/onnx/onnx.hpp"
#include "passes/editor.hpp"

namespace tenfold::onnx {

/// What a model's opset can say, and ONNX Runtime's CPU provider can load.
class Vocabulary final : public passes::Vocabulary {
 public:
  explicit Vocabulary(const Document& document)
      : opset_(document.opset), ir_version_(document.ir_version) {}

  [[nodiscard]] std::optional<std::string_view> spelling_of(const graph::Module& module,
                                                            const graph::Node& node) const override;
  [[nodiscard]] bool runs(const graph::Module& module, const graph::Node& node) const override;
  [[nodiscard]] std::optional<std::int64_t> later_opset_with(
      std::string_view op_type) const override;

 private:
  std::int64_t opset_;
  std::int64_t ir_version_;
};

}  // namespace tenfold::onnx
