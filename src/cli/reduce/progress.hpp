#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "tenfold/executor.hpp"

namespace tenfold::cli {

/// A line on the terminal that counts steps, once they have taken long. It goes when this does.
class Counter {
 public:
  Counter(std::string_view label, std::size_t count);
  ~Counter();
  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;

  void advance();

 private:
  std::string label_;
  std::size_t count_;
  std::size_t done_ = 0;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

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
