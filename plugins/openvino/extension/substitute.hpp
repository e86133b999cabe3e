#pragma once

#include <openvino/pass/pass.hpp>
#include <string>

namespace tenfold::openvino {

enum class Take {
  /// Only what is measured to pay.
  faster,
  /// Every reduction that Tenfold can run, for its guarantees.
  all,
};

/// Gives a model's reductions to Tenfold. Run it last before compiling for the CPU, and add this
/// library to the `ov::Core` as an extension if the model is to be cached or read back.
class Substitute : public ov::pass::ModelPass {
 public:
  OPENVINO_RTTI("tenfold::openvino::Substitute", "0", ov::pass::ModelPass);

  explicit Substitute(Take take = Take::faster) : take_(take) {}

  bool run_on_model(const std::shared_ptr<ov::Model>& model) override;
  /// The same for a graph's nodes in order, without those that hold its results.
  bool run_on_nodes(const ov::NodeVector& nodes);

  /// A line of JSON for each of Tenfold's calls, and for each reduction that it left, with why.
  [[nodiscard]] const std::string& report() const { return report_; }

 private:
  Take take_;
  std::string report_;
};

}  // namespace tenfold::openvino
