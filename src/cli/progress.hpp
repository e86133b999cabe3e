#pragma once

#include <string>
#include <utility>

#include "tenfold/executor.hpp"

namespace tenfold::cli {

/// The default executor, with a line on the terminal that counts its tasks when they take long.
class Progress final : public Executor {
 public:
  explicit Progress(std::string label) : label_(std::move(label)) {}

  [[nodiscard]] int concurrency() const override { return default_executor().concurrency(); }
  void run(std::size_t count, Task task, void* context) override;

 private:
  std::string label_;
};

}  // namespace tenfold::cli
