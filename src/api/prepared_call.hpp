#pragma once

#include <string>
#include <variant>

#include "cpu/axes/program.hpp"
#include "cpu/domains/series_program.hpp"
#include "cpu/instruction_sets.hpp"
#include "cpu/normalize/normalizer.hpp"
#include "cpu/select/selector.hpp"
#include "cuda/program.hpp"

namespace tenfold::api {

/// A call, planned for the back end that takes it. Every public function and `Plan` runs one.
class PreparedCall {
 public:
  /// Tests choose the table, to reach each instruction set.
  PreparedCall(List<Op> ops, List<View> operands, const Axes& axes, List<MutableView> outputs,
               const Options& options, const cpu::KernelTable& table = cpu::active_table());
  PreparedCall(const PreparedCall&) = delete;
  PreparedCall& operator=(const PreparedCall&) = delete;

  /// A null executor is that of the options.
  Outcome run(Addresses addresses, Executor* executor = nullptr) const;
  [[nodiscard]] std::string explain() const;

 private:
  Outcome run_on_cpu(const Addresses& addresses, Executor* executor) const;
  Outcome run_aside(const Addresses& addresses, Executor* executor) const;

  Call call_;
  std::variant<cpu::Program, cpu::Normalizer, cpu::Selector, cpu::SeriesProgram, cuda::Program>
      back_end_;
  Executor* executor_;
  void* stream_;
};

/// `tenfold::evaluate` on a chosen instruction set.
Outcome evaluate_on(const cpu::KernelTable& table, List<Op> ops, List<View> operands,
                    const Axes& axes, List<MutableView> outputs, const Options& options = {});

}  // namespace tenfold::api
