#include "cpu/normalizer.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include "core/fail.hpp"
#include "cpu/execute.hpp"
#include "cpu/scratch.hpp"
#include "cpu/tasks.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::size_t kPlaneBytes = (tuning::kMaxNormalizedSets + 8) * sizeof(double);

double epsilon_of(const OpRow& row, const NormalizeOptions& options) {
  const bool is_softmax = row.map == Map::shifted_exp;
  if (is_softmax && (options.weight || options.bias || options.eps))
    fail(ErrorCode::invalid_argument, "{} takes no weight, bias or eps", row.name);
  const double epsilon = options.eps.value_or(row.op == Op::l2_normalize ? 1e-12 : 1e-5);
  if (!(epsilon >= 0) || std::isinf(epsilon))
    fail(ErrorCode::invalid_argument, "eps is {}, but must be finite and not negative", epsilon);
  return epsilon;
}

}  // namespace

Normalizer::Normalizer(Op op, const View& input, const Axes& axes, const MutableView& output,
                       const NormalizeOptions& options, const KernelTable& table)
    : row_(&row_of(op)),
      table_(&table),
      epsilon_(epsilon_of(*row_, options)),
      element_(fits_float32(input.dtype) ? DType::float32 : DType::float64),
      stages_(op == Op::softmax && output.dtype == element_ && !output.byte_swapped),
      elements_(element_count(input.shape)) {
  check_result_dtype(*row_, input.dtype, output.dtype);
  if (output.shape != input.shape) {
    fail(ErrorCode::shape_mismatch, "the output has shape {}, but {} keeps the input's, {}",
         to_string(output.shape), row_->name, to_string(input.shape));
  }
  const std::array<std::optional<View>, kStatistic> views = {input, View(output), options.weight,
                                                             options.bias};
  constexpr std::array kRoles = {"input", "output", "weight", "bias"};
  std::array<Dims, kStatistic> strides;
  for (std::size_t lane = 0; lane < kStatistic; ++lane) {
    const std::optional<View>& view = views[lane];
    if (!view) continue;
    strides[lane] = broadcast_strides(*view, input.shape, kRoles[lane]);
    tensors_[lane] = {{view->dtype, view->byte_swapped && size_of(view->dtype) > 1,
                       span_of(input.shape, strides[lane], view->dtype)},
                      true};
  }
  const std::uint32_t mask = axes.mask(input.shape.size());
  if (elements_ == 0) return;
  check_writable(output.shape, strides[kOutput], output.dtype);
  same_layout_ =
      strides[kInput] == strides[kOutput] && size_of(input.dtype) == size_of(output.dtype);

  for (std::size_t place = input.shape.size(); place-- > 0;) {
    if (input.shape[place] == 1) continue;
    Axis axis = {{input.shape[place], {}}, (mask >> place & 1U) != 0, 1};
    for (std::size_t lane = 0; lane < kStatistic; ++lane)
      axis.strides[lane] = tensors_[lane].present ? strides[lane][place] : 0;
    axes_.push_back(axis);
    const auto depth = [](const Axis& each) {
      return static_cast<std::uint64_t>(std::abs(each.strides[kInput])) - 1;
    };
    for (std::size_t i = axes_.size() - 1; i > 0 && depth(axes_[i]) < depth(axes_[i - 1]); --i)
      std::swap(axes_[i], axes_[i - 1]);
  }
  cut_blocks();
  whole_ = plan_block(false);
  if (std::ranges::any_of(axes_, [](const Axis& axis) { return axis.extent % axis.block != 0; }))
    ragged_ = plan_block(true);
}

/// A block has all of each reduced axis. It takes the kept ones whole from the inside out, cuts
/// one, and has one index of the rest.
void Normalizer::cut_blocks() {
  auto set_bytes = static_cast<std::int64_t>(size_of(element_));
  for (const Axis& axis : axes_)
    set_bytes = axis.reduced ? static_cast<std::int64_t>(std::min<Int128>(
                                   Int128{set_bytes} * axis.extent, Int128{1} << 40U))
                             : set_bytes;
  std::int64_t room = std::clamp<std::int64_t>(tuning::kNormalizedBlockBytes / set_bytes, 1,
                                               tuning::kMaxNormalizedSets);
  std::int64_t wanted_width =
      tuning::kNormalizedLineBytes / static_cast<std::int64_t>(size_of(element_));
  for (Axis& axis : axes_) {
    if (axis.reduced) {
      axis.block = axis.extent;
      wanted_width = 1;
      continue;
    }
    const std::int64_t most = std::max(room, wanted_width);
    // Whole vectors, or whole groups of the row kernel's streams.
    const std::int64_t multiple = most >= 256 ? 32 : most >= 8 ? 4 : 1;
    const std::int64_t even =
        plan::divide_up(axis.extent, plan::divide_up(axis.extent, most - most % multiple));
    axis.block = axis.extent <= most ? axis.extent : plan::round_up(even, multiple);
    const bool whole = axis.block == axis.extent;
    room = whole ? std::max<std::int64_t>(room / axis.block, 1) : 1;
    wanted_width = whole ? std::max<std::int64_t>(wanted_width / axis.block, 1) : 1;
    sets_per_block_ *= axis.block;
    blocks_ *= plan::divide_up(axis.extent, axis.block);
  }
  block_bytes_ = set_bytes * sets_per_block_;
}

Normalizer::BlockPlan Normalizer::plan_block(bool ragged) const {
  PerAxis<SweptAxis> swept;
  std::int64_t sets = 1;
  for (const Axis& axis : axes_) {
    SweptAxis part = axis;
    part.extent = ragged && axis.extent % axis.block != 0 ? axis.extent % axis.block : axis.block;
    part.strides[kStatistic] = axis.reduced ? 0 : std::exchange(sets, sets * part.extent);
    swept.push_back(part);
  }
  Dims reduced;
  const auto view_of = [&](Lane lane) {
    View view = {nullptr, tensors_[lane].dtype, {}, {}, {}, tensors_[lane].swapped};
    for (std::size_t i = swept.size(); i-- > 0;) {
      view.shape.push_back(swept[i].extent);
      view.strides.push_back(swept[i].strides[lane]);
    }
    return view;
  };
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    if (axes_[i].reduced) reduced.push_back(static_cast<std::int64_t>(axes_.size() - 1 - i));
  }
  const View input = view_of(kInput);
  const auto statistic = [&](DType dtype) {
    return MutableView{nullptr, dtype, result_shape(input.shape, reduced, true)};
  };

  BlockPlan plan = {Sweep(swept, element_, *table_), {}, {}};
  if (row_->map != Map::shifted_exp) {
    plan.first.emplace(row_->op, input, reduced, statistic(DType::float64), Options(), *table_,
                       Extras{.epsilon = epsilon_});
    return plan;
  }
  plan.first.emplace(Op::max, input, reduced, statistic(input.dtype), Options(), *table_);
  if (stages_) {
    plan.second.emplace(Op::sum, view_of(kOutput), reduced, statistic(element_), Options(),
                        *table_);
  } else {
    const View maximum = statistic(input.dtype);
    plan.second.emplace(row_->op, input, reduced, statistic(element_), Options(), *table_,
                        Extras{.operand = &maximum});
  }
  return plan;
}

void Normalizer::run_block(const Addresses& addresses, std::int64_t number, std::byte* statistics,
                           Executor& executor) const {
  std::array<std::int64_t, kStatistic> offsets = {};
  bool ragged = false;
  std::ptrdiff_t ahead = 0;
  for (const Axis& axis : axes_) {
    if (axis.block == axis.extent) continue;
    const std::int64_t blocks = plan::divide_up(axis.extent, axis.block);
    const std::int64_t first = std::exchange(number, number / blocks) % blocks * axis.block;
    ragged = ragged || first + axis.block > axis.extent;
    if (ahead == 0 && block_bytes_ <= 2 * tuning::kNormalizedBlockBytes)
      ahead = axis.block * axis.strides[kInput];
    for (std::size_t lane = 0; lane < kStatistic; ++lane)
      offsets[lane] += first * axis.strides[lane];
  }
  const std::optional<BlockPlan>& chosen = ragged ? ragged_ : whole_;
  if (!chosen || !chosen->first) return;
  const auto source = [&](Lane lane, const void* data) {
    return Source{static_cast<const std::byte*>(data) + offsets[lane], tensors_[lane].dtype,
                  tensors_[lane].swapped, lane};
  };
  const Source input = source(kInput, addresses.input);
  const Source output = source(kOutput, addresses.output);
  const auto plane = [&](std::size_t i) { return statistics + i * kPlaneBytes; };
  cpu::execute(*chosen->first, {input.data, {plane(0), plane(1), plane(2), plane(3)}}, &executor);

  Sweep::Job job = {
      row_->accumulator == AccumulatorKind::moments ? Formula::centred : Formula::scaled,
      {input},
      output,
      ahead};
  Source* found = &job.operands[Application::statistics];
  if (!chosen->second) {
    // Adding -0 changes nothing, not even a -0.
    static constexpr float kSingles[] = {1, -0.0F};
    static constexpr double kDoubles[] = {1, -0.0};
    const auto parameter = [&](Lane lane, const void* data) {
      const void* neutral = element_ == DType::float32
                                ? static_cast<const void*>(&kSingles[lane - kWeight])
                                : &kDoubles[lane - kWeight];
      return tensors_[lane].present
                 ? source(lane, data)
                 : Source{static_cast<const std::byte*>(neutral), element_, false, lane};
    };
    job.operands[Application::weight] = parameter(kWeight, addresses.weight);
    job.operands[Application::bias] = parameter(kBias, addresses.bias);
    for (std::size_t i = 0; i < chosen->first->result_count; ++i) found[i] = {plane(i)};
  } else if (stages_) {
    found[0] = {plane(0), input.dtype};
    job.formula = Formula::exponential;
    chosen->sweep.run(job, executor);
    cpu::execute(*chosen->second, {output.data, {plane(1)}}, &executor);
    job = {Formula::proportion, {output}, output};
    found[0] = {plane(1), element_};
  } else {
    cpu::execute(*chosen->second, {input.data, {plane(1)}, plane(0)}, &executor);
    found[0] = {plane(0), input.dtype};
    found[1] = {plane(1), element_};
    job.formula = row_->finisher == Finisher::logarithm ? Formula::log_proportion
                                                        : Formula::exponential_proportion;
  }
  chosen->sweep.run(job, executor);
}

void Normalizer::run(const Addresses& addresses, Executor* executor) const {
  const std::int64_t work_bytes = std::min(elements_, std::int64_t{1} << 50U) *
                                  static_cast<std::int64_t>(4 * size_of(element_));
  with_threads(work_bytes, executor, [&](Executor* given) {
    Executor& threads = given != nullptr ? *given : serial_executor();
    const std::int64_t concurrency = std::max(threads.concurrency(), 1);
    // A few large blocks are each shared out instead.
    const bool within = blocks_ < 4 * concurrency && block_bytes_ >= 4 * tuning::kBytesPerThread;
    const std::int64_t each = within || concurrency == 1
                                  ? blocks_
                                  : plan::divide_up(blocks_, concurrency * tuning::kTasksPerThread);
    run_tasks(threads, plan::divide_up(blocks_, each), [&](std::int64_t task) {
      const Scratch statistics(4 * kPlaneBytes);
      for (std::int64_t block = task * each; block < std::min(blocks_, (task + 1) * each);
           ++block) {
        run_block(addresses, block, statistics.data(), within ? threads : serial_executor());
      }
    });
  });
}

void Normalizer::copy_output(std::size_t axis, const std::byte* from, std::byte* to) const {
  if (axis == 0) {
    std::memcpy(to, from, size_of(tensors_[kOutput].dtype));
    return;
  }
  const std::int64_t stride = axes_[axis - 1].strides[kOutput];
  for (std::int64_t i = 0; i < axes_[axis - 1].extent; ++i)
    copy_output(axis - 1, from + i * stride, to + i * stride);
}

void Normalizer::execute(const Addresses& addresses, Executor* executor) const {
  if (elements_ == 0) return;
  const std::array<const void*, kStatistic> data = {addresses.input, addresses.output,
                                                    addresses.weight, addresses.bias};
  const ByteSpan span = tensors_[kOutput].span;
  bool overlaps = false;
  for (std::size_t lane = 0; lane < kStatistic; ++lane) {
    if (!tensors_[lane].present) continue;
    if (data[lane] == nullptr)
      fail(ErrorCode::invalid_argument, "a tensor of {} has null data", row_->name);
    // In place is safe: an element is read for the last time just before it is written.
    const bool in_place =
        lane == kOutput || (lane == kInput && same_layout_ && addresses.input == addresses.output);
    overlaps =
        overlaps || (!in_place && overlap(data[lane], tensors_[lane].span, addresses.output, span));
  }
  try {
    if (!overlaps) return run(addresses, executor);
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(
        static_cast<std::size_t>(span.end - span.begin));
    Addresses aside = addresses;
    aside.output = buffer.get() - span.begin;
    run(aside, executor);
    copy_output(axes_.size(), static_cast<const std::byte*>(aside.output),
                static_cast<std::byte*>(addresses.output));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory for the buffers of {}", row_->name);
  }
}

}  // namespace tenfold::cpu
