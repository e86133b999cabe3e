#pragma once

// One file describes several networks. A phase, a level and a set of stages choose the layers.

#include <set>

#include "formats/caffe/field.hpp"

namespace tenfold::caffe {

class State {
 public:
  /// The test phase if it has a whole network. Otherwise the first state that has one: the training
  /// phase, or either phase with the stages that one of the layers asks for.
  static State of(const Field& network);

  /// In the file's order.
  [[nodiscard]] std::vector<const Field*> layers_of(const Field& network) const;
  /// Whether the layer behaves as in training. It may have a phase of its own.
  [[nodiscard]] bool trains(const Field& layer) const;
  /// How it differs from what the file asks for, such as ", training phase".
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] bool meets(const Field& rule) const;
  [[nodiscard]] bool is_whole(const Field& network) const;

  bool training_ = false;
  std::int64_t level_ = 0;
  std::set<std::string_view> stages_;
  bool adds_stages_ = false;
};

}  // namespace tenfold::caffe
