#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/call.hpp"
#include "core/float_flags.hpp"
#include "cpu/kernel_table.hpp"
#include "plan/schedule.hpp"

namespace tenfold::cpu {

/// Where a result goes.
struct Destination {
  std::size_t output;
  /// Null when the finish writes the output's dtype.
  Converter convert;
  /// What the finish writes may be too large for the output, which is then an error.
  bool is_checked;
};

/// A feature to turn off in a program that the engine runs internally, such as a second reading.
enum class Without { nothing, fusion, certificates, wrapping };

/// The statistics that share one accumulator, and so one kernel call for each piece.
struct Stage {
  Stage(const Call& call, const KernelTable& table, std::span<const std::size_t> statistics,
        Without without);

  /// The loops over a tile's states, which have one more plane than a piece gives if it is
  /// certified.
  [[nodiscard]] const StateLoops& tile_state() const {
    return kernels.certificate != nullptr ? *kernels.certificate->state : *kernels.state;
  }

  [[nodiscard]] bool has_checked_loops() const {
    return kernels.certificate != nullptr && kernels.certificate->checked.columns != nullptr;
  }

  /// Runs a fused kernel, which keeps no states to check. Returns false if the CPU's flags say that
  /// they might have called for a second reading.
  template <class Work>
  [[nodiscard]] bool try_fused(const Work& fused_call) const {
    if (kernels.certificate != nullptr)
      return !FloatFlags::may_raise(FloatFlags::kInexact, fused_call);
    if (kernels.find_excursions != nullptr)
      return !FloatFlags::may_raise(FloatFlags::kOutOfRange, fused_call);
    fused_call();
    return true;
  }

  /// The statistic whose accumulator serves them all.
  const OpRow* row;
  Kernels kernels;
  /// The size of an element as the kernels read it.
  std::size_t element_bytes;
  /// Null when the kernels read the tensor's own dtype.
  Converter convert_input = nullptr;
  Converter convert_other = nullptr;
  /// One for each of the kernels' results.
  std::array<Destination, kMaxResults> destinations;
  /// Where its planes lie among a tile's states, and how far apart.
  std::size_t state_offset = 0;
  std::size_t plane_bytes = 0;
};

/// Where each of a task's buffers starts in its scratch. The stages take turns in them.
struct BufferOffsets {
  /// A tile's states: one set for each level of the merge tree, and a spare one.
  std::size_t states = 0;
  /// The states of columns that are about to be merged.
  std::size_t unmerged = 0;
  /// A piece of the input and of the second operand: made dense, then in the kernels' dtype, and
  /// then without the elements that do not count.
  struct Path {
    std::size_t packed = 0;
    std::size_t converted = 0;
    std::size_t filtered = 0;
  } input, other;
  /// A piece of the mask, and its marks.
  std::size_t mask = 0;
  std::size_t marks = 0;
  std::size_t transposed = 0;
  std::size_t offsets = 0;
  /// A tile's results before their conversion to the output's dtype, and before they are scattered.
  /// Each result has `Program::result_pitch` bytes of both.
  std::size_t results = 0;
  std::size_t outputs = 0;
  std::size_t excursions = 0;
  std::size_t end = 0;
};

/// A reduction over axes, with all that can be decided before its data is seen.
class Program {
 public:
  /// The call must outlive the program. Copying it would be a good part of a tiny call's time.
  Program(const Call& call, const KernelTable& table, Without without = Without::nothing);
  Program(const Call&& call, const KernelTable& table, Without without = {}) = delete;

  [[nodiscard]] std::span<const Stage> stages() const {
    return several_stages_.empty() ? std::span(&first_stage_, 1) : several_stages_;
  }
  [[nodiscard]] plan::Split split(int threads) const;

  /// Elements from one row of a stage's transposed buffer to the next.
  [[nodiscard]] std::size_t transposed_pitch(const Stage& stage) const;
  /// From the transposed elements to what is read beside them.
  [[nodiscard]] std::size_t transposed_bytes(const Stage& stage) const;

  const Call& call;
  const KernelTable* table;

 private:
  /// Most calls have one stage, and must not allocate for it.
  std::vector<Stage> several_stages_;
  Stage first_stage_;

 public:
  plan::Schedule schedule;
  std::size_t input_bytes;
  /// `Outcome::too_few` before any element is seen.
  std::uint32_t too_few;
  /// A tile's outputs are not adjacent.
  bool scatters = false;
  /// The whole call is one fused kernel call, with no buffer on either side.
  bool is_one_call = false;

  /// If a run raises the flag for overflow, one `Without::wrapping` must follow.
  bool may_wrap = false;
  /// If it does, some sums may have to be found again. See `execute_and_settle`.
  bool may_doubt = false;

  /// Bytes read and written, weighted by the kernels' cost.
  std::int64_t work_bytes = 0;
  /// The states of all stages for one tile.
  std::size_t tile_bytes = 0;
  std::size_t unmerged_plane_bytes = 0;
  std::size_t result_pitch = 0;
  BufferOffsets buffers;

 private:
  [[nodiscard]] plan::KernelTraits traits(Without without) const;
  [[nodiscard]] std::span<Stage> own_stages() {
    return several_stages_.empty() ? std::span(&first_stage_, 1) : several_stages_;
  }
  [[nodiscard]] std::size_t elements_of_other(const Stage& stage) const;
  void use_table(const KernelTable& other, Without without);
  void lay_out_buffers();
};

}  // namespace tenfold::cpu
