#pragma once

#include <list>
#include <string>
#include <variant>

#include "core/parts.hpp"
#include "cpu/axes/program.hpp"
#include "cpu/domains/series_program.hpp"
#include "cpu/domains/within.hpp"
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
  /// It holds nothing for a call that runs in parts.
  using BackEnd = std::variant<std::monostate, cpu::Program, cpu::Normalizer, cpu::Selector,
                               cpu::SeriesProgram, cpu::WithinProgram, cuda::Program>;

  struct Part : CallPart {
    Part(CallPart part, const cpu::KernelTable& table);

    BackEnd back_end;
  };

  static std::list<Part> parts_for(const Call& call, const cpu::KernelTable& table);
  Outcome run_parts(const Addresses& addresses, Executor* executor) const;
  Outcome run_on_cpu(const Addresses& addresses, Executor* executor) const;
  void agree_with(const Part& own_mean, const Addresses& addresses, Executor* executor) const;
  Outcome run_aside(const Addresses& addresses, Executor* executor) const;

  Call call_;
  /// A back end refers to its call, so neither may move.
  std::list<Part> parts_;
  BackEnd back_end_;
  std::optional<Part> about_own_mean_;
  Executor* executor_;
  void* stream_;
};

/// `tenfold::evaluate` on a chosen instruction set.
Outcome evaluate_on(const cpu::KernelTable& table, List<Op> ops, List<View> operands,
                    const Axes& axes, List<MutableView> outputs, const Options& options = {});

}  // namespace tenfold::api
