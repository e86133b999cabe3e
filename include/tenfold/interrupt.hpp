#pragma once

#include <atomic>
#include <cstdint>

#include "tenfold/export.h"

namespace tenfold {

/// Lets a host end long calls early. While a scope lives, the calls that its thread makes ask
/// `should_stop(context)` about every 50 ms, always on that thread. Once it has returned true, they
/// throw `Error` with the code `interrupted`. An output may then be partly written, but an
/// accumulator or a file that was being replaced is as it was before the call.
class TENFOLD_API InterruptScope {
 public:
  /// It must not throw. It may call Tenfold, and such calls are outside the scope.
  using ShouldStop = bool (*)(void* context);

  InterruptScope(ShouldStop should_stop, void* context);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  friend struct Watch;

  ShouldStop should_stop_;
  void* context_;
  InterruptScope* outer_;
  bool owned_outer_;
  std::int64_t next_question_ms_ = 0;
  std::atomic<bool> stopped_ = false;
};

}  // namespace tenfold
