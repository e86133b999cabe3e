#pragma once

#include <openvino/op/op.hpp>

#include "bridge.hpp"

namespace tenfold::openvino {

/// The op that runs a recipe.
class Reducer : public ov::op::Op {
 public:
  OPENVINO_OP("Tenfold", "tenfold");

  Reducer() = default;
  Reducer(const ov::OutputVector& inputs, std::string recipe);

  void validate_and_infer_types() override;
  std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;
  bool visit_attributes(ov::AttributeVisitor& visitor) override;
  bool has_evaluate() const override { return true; }
  bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;

 private:
  std::string recipe_;
  std::shared_ptr<bridge::Program> program_;
  /// Those that `program_` was loaded for.
  std::vector<ov::element::Type> elements_;
};

/// With its elements, if it is a constant.
bridge::Type type_of(const ov::Output<const ov::Node>& value);

}  // namespace tenfold::openvino
