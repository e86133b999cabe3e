#include "cpu/normalize/normalizer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "core/text.hpp"
#include "cpu/axes/execute.hpp"
#include "cpu/threads/scratch.hpp"
#include "cpu/threads/tasks.hpp"

namespace tenfold::cpu {
namespace {

using plan::EpilogueRole;

constexpr std::size_t kFactorPlanes = 4;
constexpr std::size_t kPlaneBytes = (tuning::kMaxNormalizedSets + 8) * sizeof(double);

std::ptrdiff_t distance(const std::byte* from, const std::byte* to) {
  return reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from);
}

Formula formula_of(const Call& call) {
  switch (call.epilogue) {
    case Epilogue::softmax:
      return Formula::exponential_proportion;
    case Epilogue::log_softmax:
      return Formula::log_proportion;
    case Epilogue::layer_norm:
      return Formula::centred;
    case Epilogue::none:
    case Epilogue::rms_norm:
    case Epilogue::l2_normalize:
      break;
  }
  return call.bias     ? Formula::scaled_affine
         : call.weight ? Formula::scaled_weighted
                       : Formula::scaled;
}

/// A weight or a bias, as the sweeps read it. One that is small and of 16 bits is converted once,
/// and not again for each parcel.
class AffineParameter {
 public:
  AffineParameter(const Call& call, const void* data, EpilogueRole role, const KernelTable& table)
      : count_(count_to_convert(call, role == plan::kWeight ? call.weight : call.bias)),
        converted_(count_ * size_of(call.working_dtype())) {
    const DType element = call.working_dtype();
    // A missing weight is 1, and a missing bias -0, which changes nothing, not even a -0.
    static constexpr float kSingles[] = {1, -0.0F};
    static constexpr double kDoubles[] = {1, -0.0};
    const void* neutral = element == DType::float32
                              ? static_cast<const void*>(&kSingles[role - plan::kWeight])
                              : &kDoubles[role - plan::kWeight];
    whole_ = {static_cast<const std::byte*>(neutral), element, false, role};
    const std::optional<Operand>& operand = role == plan::kWeight ? call.weight : call.bias;
    if (!operand) return;
    whole_ = {static_cast<const std::byte*>(data), operand->dtype, operand->swapped, role};
    if (count_ == 0) return;
    table.converter(whole_.dtype, element)(whole_.data, count_, converted_.data());
    whole_ = {converted_.data(), element, false, role,
              static_cast<std::int64_t>(size_of(element) / size_of(whole_.dtype))};
  }

  [[nodiscard]] SweptTensor in_parcel(const plan::Offsets<plan::kEpilogueRoles>& offsets) const {
    SweptTensor part = whole_;
    part.data += offsets[part.role] * part.widening;
    return part;
  }

 private:
  /// 0 unless its elements are 16-bit floats that lie side by side from its address on.
  static std::size_t count_to_convert(const Call& call, const std::optional<Operand>& operand) {
    constexpr std::int64_t kMost = std::int64_t{1} << 16U;
    if (!operand || operand->swapped || !is_float(operand->dtype) || size_of(operand->dtype) != 2 ||
        call.working_dtype() != DType::float32)
      return 0;
    std::int64_t count = 1;
    for (std::size_t axis = call.space.shape.size(); axis-- > 0;) {
      if (operand->strides[axis] == 0 || call.space.shape[axis] == 1) continue;
      if (operand->strides[axis] != 2 * count) return 0;
      count *= call.space.shape[axis];
    }
    return count <= kMost ? static_cast<std::size_t>(count) : 0;
  }

  std::size_t count_;
  Scratch converted_;
  SweptTensor whole_;
};

}  // namespace

/// One thread's part in a run, with its buffers.
class Normalizer::ParcelRun {
 public:
  ParcelRun(const Normalizer& owner, const Addresses& addresses, const ParcelPlan& whole,
            std::span<const AffineParameter, 2> parameters, Executor& executor)
      : owner_(owner),
        call_(owner.call),
        addresses_(addresses),
        parameters_(parameters),
        executor_(executor),
        buffer_bytes_(owner.parcels_.is_buffered ? buffer_bytes(whole) : 0),
        scratch_(kFactorPlanes * kPlaneBytes + 2 * buffer_bytes_) {
    // The gaps in the buffers are converted and reduced with the rest, so they must be harmless.
    if (owner.parcels_.transposes) std::memset(buffer(), 0, 2 * buffer_bytes_);
  }

  void run(const Parcel& parcel, const ParcelPlan& plan, std::ptrdiff_t to_next_parcel) {
    const auto at = [&](const void* data, EpilogueRole role) {
      return static_cast<const std::byte*>(data) + parcel.offsets[role];
    };
    const std::byte* input = at(addresses_.inputs.first, plan::kSource);
    const std::byte* output = at(addresses_.outputs[0], plan::kTarget);
    const bool is_buffered = owner_.parcels_.is_buffered;
    if (is_buffered) copy_in(plan.layout, input);

    const Storage& from = owner_.source_;
    const Storage& to = owner_.target_;
    Sweep::Job job = {
        formula_of(call_),
        {SweptTensor{is_buffered ? buffer() : input, from.dtype, from.swapped, plan::kSource}},
        {is_buffered ? buffer() : output, to.dtype, to.swapped, plan::kTarget}};
    const std::byte* x = job.operands[Application::x].data;
    if (to_next_parcel != 0) job.ahead = distance(x, input) + to_next_parcel;
    // The exponentials take long enough to hide the reading of their input, so the sweep leaves
    // that to them.
    if (call_.epilogue == Epilogue::log_softmax && to_next_parcel != 0 && !is_buffered)
      job.ahead = 0;
    if (is_buffered) job.ahead_of_output = distance(buffer(), output);
    if (call_.mask)
      job.mask = {at(addresses_.inputs.mask, plan::kEpilogueMask), DType::boolean, false,
                  plan::kEpilogueMask};
    if (is_norm(job.formula)) {
      job.operands[Application::weight] = parameters_[0].in_parcel(parcel.offsets);
      job.operands[Application::bias] = parameters_[1].in_parcel(parcel.offsets);
    } else if (call_.mask && call_.epilogue == Epilogue::log_softmax) {
      job.hidden = std::bit_cast<std::uint64_t>(
          to_element(-std::numeric_limits<double>::infinity(), owner_.element_));
    }
    reduce(plan.first, {x, nullptr, job.mask.data}, 0, job);
    if (owner_.keeps_exponentials_) store_exponentials(plan, job);
    plan.sweep.run(job, executor_);
    if (is_buffered) copy_out(plan.layout, output);
  }

 private:
  /// With room for the widest dtype that passes through it.
  [[nodiscard]] std::size_t buffer_bytes(const ParcelPlan& whole) const {
    const std::size_t size = std::max(size_of(owner_.element_), size_of(call_.outputs[0].dtype));
    return static_cast<std::size_t>(
        plan::round_up(whole.layout.buffer_elements * static_cast<std::int64_t>(size) + 64, 64));
  }
  [[nodiscard]] std::byte* plane(std::size_t i) const { return scratch_.data() + i * kPlaneBytes; }
  [[nodiscard]] std::byte* buffer() const { return plane(kFactorPlanes); }
  /// The buffer itself if the tensor has the formulas' dtype, and otherwise a second one.
  [[nodiscard]] std::byte* buffer_for(const Storage& tensor) const {
    return buffer() + (tensor.dtype == owner_.element_ ? 0 : buffer_bytes_);
  }

  /// Calls `move(lines, place, stride)` for the lines of a tensor, and their place in its buffer.
  template <class Move>
  void for_each_group_of_lines(const plan::Nest<2>& loops, const Storage& tensor,
                               const std::byte* data, const Move& move) const {
    const auto size = static_cast<std::int64_t>(size_of(tensor.dtype));
    plan::for_each_index(loops, 2, {}, [&](const plan::Offsets<2>& at) {
      move(Lines{data + at[1], static_cast<std::size_t>(loops[1].extent), loops[1].strides[1],
                 static_cast<std::size_t>(loops[0].extent), loops[0].strides[1], nullptr},
           buffer_for(tensor) + at[0] * size, static_cast<std::size_t>(loops[1].strides[0] * size));
    });
  }

  /// Long lines of adjacent elements need not be packed on their way to or from another dtype.
  [[nodiscard]] bool is_converted_directly(const plan::Nest<2>& loops,
                                           const Storage& tensor) const {
    return tensor.dtype != owner_.element_ && !tensor.swapped && loops[0].extent >= 128 &&
           std::cmp_equal(loops[0].strides[1], size_of(tensor.dtype));
  }

  /// Calls `move(line, length, place)` for each line of a tensor, and its place in the buffer.
  template <class Move>
  void for_each_line(const plan::Nest<2>& loops, const std::byte* data, const Move& move) const {
    const auto size = static_cast<std::int64_t>(size_of(owner_.element_));
    plan::for_each_index(loops, 1, {}, [&](const plan::Offsets<2>& at) {
      move(data + at[1], static_cast<std::size_t>(loops[0].extent), buffer() + at[0] * size);
    });
  }

  void copy_in(const plan::ParcelLayout& layout, const std::byte* input) const {
    const Storage& tensor = call_.input;
    const Movers& movers = owner_.table_->movers(size_of(tensor.dtype));
    const auto count = static_cast<std::size_t>(layout.buffer_elements);
    if (is_converted_directly(layout.copy_in, tensor)) {
      const Converter convert = owner_.table_->converter(tensor.dtype, owner_.element_);
      return for_each_line(layout.copy_in, input, convert);
    }
    for_each_group_of_lines(layout.copy_in, tensor, input, movers.pack);
    if (tensor.swapped) movers.swap_bytes(buffer_for(tensor), count);
    if (tensor.dtype != owner_.element_)
      owner_.table_->converter(tensor.dtype, owner_.element_)(buffer_for(tensor), count, buffer());
  }

  void copy_out(const plan::ParcelLayout& layout, const std::byte* output) const {
    const Storage& tensor = call_.outputs[0];
    const Movers& movers = owner_.table_->movers(size_of(tensor.dtype));
    const auto count = static_cast<std::size_t>(layout.buffer_elements);
    if (is_converted_directly(layout.copy_out, tensor)) {
      const Converter convert = owner_.table_->converter(owner_.element_, tensor.dtype);
      return for_each_line(layout.copy_out, output,
                           [&](const std::byte* line, std::size_t length, std::byte* place) {
                             convert(place, length, const_cast<std::byte*>(line));
                           });
    }
    if (tensor.dtype != owner_.element_)
      owner_.table_->converter(owner_.element_, tensor.dtype)(buffer(), count, buffer_for(tensor));
    if (tensor.swapped) movers.swap_bytes(buffer_for(tensor), count);
    for_each_group_of_lines(layout.copy_out, tensor, output,
                            [&](const Lines& lines, const std::byte* from, std::size_t stride) {
                              movers.unpack(from, stride, lines);
                            });
  }

  /// Runs a program into the planes from `first` on, and makes those the job's factors.
  void reduce(const std::optional<ParcelProgram>& program, const Inputs& inputs, std::size_t first,
              Sweep::Job& job) const {
    if (!program) return;
    std::array<void*, kFactorPlanes> planes = {};
    const std::size_t count = program->call.outputs.size();
    for (std::size_t i = 0; i < count; ++i) {
      planes[i] = plane(first + i);
      job.operands[Application::factors + first + i] = {plane(first + i),
                                                        program->call.outputs[i].dtype};
    }
    cpu::execute(program->program, {inputs, std::span(planes).first(count)}, &executor_);
  }

  /// Stores and sums the exponentials, and turns `job` into the one that divides them by their
  /// sum. Each of the two sweeps keeps memory busy with half of the work: the first fetches the
  /// lines of the results, and the second the next input.
  void store_exponentials(const ParcelPlan& plan, Sweep::Job& job) const {
    Sweep::Job second = {Formula::proportion, {job.output}, job.output, job.mask};
    second.ahead_of_output = 0;
    if (job.ahead) {
      second.ahead = *job.ahead + distance(job.output.data, job.operands[Application::x].data);
      job.ahead = 0;
    }
    job.formula = Formula::exponential;
    plan.sweep.run(job, executor_);
    job = second;
    reduce(plan.second, {job.output.data}, 0, job);
  }

  const Normalizer& owner_;
  const Call& call_;
  const Addresses& addresses_;
  /// The weight and the bias.
  std::span<const AffineParameter, 2> parameters_;
  Executor& executor_;
  std::size_t buffer_bytes_;
  Scratch scratch_;
};

Normalizer::ParcelPlan::ParcelPlan(const Normalizer& owner, const Parcel& parcel)
    : sets(parcel.size),
      layout(owner.parcels_.layout_of(parcel)),
      sweep(layout.loops, owner.element_, *owner.table_) {
  const Call& call = owner.call;
  const auto view_of = [this](const Storage& tensor, EpilogueRole role) {
    View view = {nullptr, tensor.dtype, {}, {}, {}, tensor.swapped};
    for (std::size_t i = layout.loops.size(); i-- > 0;) {
      view.shape.push_back(layout.loops[i].extent);
      view.strides.push_back(layout.loops[i].strides[role]);
    }
    return view;
  };
  Dims reduced;
  for (std::size_t i = 0; i < layout.loops.size(); ++i) {
    if (layout.loops[i].strides[plan::kFactor] == 0)
      reduced.push_back(static_cast<std::int64_t>(layout.loops.size() - 1 - i));
  }
  const View x = view_of(owner.source_, plan::kSource);
  const auto plane_of = [&](DType dtype) {
    return MutableView{nullptr, dtype, result_shape(x.shape, reduced, true)};
  };
  const auto plan_program = [&](std::optional<ParcelProgram>& program, Op op, List<View> operands,
                                List<MutableView> outputs, const Options& options, Yield yield) {
    program.emplace(Call(op, operands, reduced, outputs, options, yield), *owner.table_);
  };
  Options options;
  if (call.mask) options.mask = view_of(*call.mask, plan::kEpilogueMask);
  if (owner.keeps_exponentials_) {
    plan_program(first, Op::max, x, plane_of(read_as(x.dtype)), options, Yield::results);
    plan_program(second, Op::sum, view_of(owner.target_, plan::kTarget), plane_of(owner.element_),
                 {}, Yield::results);
    return;
  }
  const Formula formula = formula_of(call);
  if (is_norm(formula)) {
    options.eps = call.epsilon;
    // The program does not read the weight; its dtype says in which the factors will be applied.
    options.weight = View{nullptr, owner.element_};
  }
  const MutableView one = plane_of(is_norm(formula) ? DType::float64 : owner.element_);
  const std::array planes = {one, one, one, one};
  plan_program(first, call.statistics[0]->op, x,
               std::span(planes).first(factors_of(formula, size_of(owner.element_))), options,
               Yield::factors);
}

Normalizer::Normalizer(const Call& call, const KernelTable& table)
    : call(call),
      table_(&table),
      element_(call.working_dtype()),
      parcels_(call, static_cast<std::int64_t>(size_of(element_)), call.input.dtype != element_),
      source_(parcels_.is_buffered ? Storage{element_, false, {}} : Storage(call.input)),
      target_(parcels_.is_buffered ? source_ : call.outputs[0]),
      keeps_exponentials_(call.epilogue == Epilogue::softmax && target_.dtype == element_ &&
                          parcels_.block_bytes <= tuning::kMaxCachedBlockBytes) {
  if (call.space.set_count * call.space.set_size == 0) return;
  const Parcel first(parcels_.kept, 0);
  const Parcel last(parcels_.kept, parcels_.kept.boxes() - 1);
  whole_.emplace(*this, first);
  if (last.size != first.size) ragged_.emplace(*this, last);
}

void Normalizer::execute(const Addresses& addresses, Executor* executor) const {
  if (!whole_) return;
  const ParcelPlan& whole = *whole_;
  const plan::EpilogueNest& kept = parcels_.kept;
  const std::int64_t parcels = kept.boxes();
  const std::int64_t elements = call.space.set_count * call.space.set_size;
  const std::int64_t work_bytes =
      std::min(elements, std::int64_t{1} << 50U) * 4 * parcels_.element_bytes;
  // While a small parcel is swept, the next one is prefetched.
  const auto* const cut =
      std::ranges::find_if(kept, [](const auto& loop) { return loop.blocks > 1; });
  const bool prefetches =
      cut != kept.end() && parcels_.block_bytes <= 2 * tuning::kNormalizedBlockBytes;
  const std::ptrdiff_t to_next_parcel = prefetches ? cut->block * cut->strides[plan::kSource] : 0;

  const AffineParameter parameters[] = {{call, addresses.inputs.weight, plan::kWeight, *table_},
                                        {call, addresses.inputs.bias, plan::kBias, *table_}};

  with_threads(work_bytes, executor, [&](Executor* given) {
    Executor& threads = given != nullptr ? *given : serial_executor();
    const std::int64_t concurrency = std::max(threads.concurrency(), 1);
    // A few large parcels are each shared out instead.
    const bool within =
        parcels < 4 * concurrency && parcels_.block_bytes >= 4 * tuning::kBytesPerThread;
    const std::int64_t each = within || concurrency == 1
                                  ? parcels
                                  : plan::divide_up(parcels, concurrency * tuning::kTasksPerThread);
    run_tasks(threads, plan::divide_up(parcels, each), [&](std::int64_t task) {
      ParcelRun run(*this, addresses, whole, parameters, within ? threads : serial_executor());
      for (std::int64_t i = task * each; i < std::min(parcels, (task + 1) * each); ++i) {
        const Parcel parcel(kept, i);
        run.run(parcel, ragged_ && parcel.size != whole.sets ? *ragged_ : whole, to_next_parcel);
      }
    });
  });
}

std::string Normalizer::explain() const {
  return formatted("{} of {}{} -> {}\n  parcels:  {}, of up to {} sets of {} elements{}\n",
                   call.name, name_of(call.input.dtype), to_string(call.space.shape),
                   name_of(call.outputs[0].dtype), whole_ ? parcels_.kept.boxes() : 0,
                   whole_ ? whole_->sets : 0, call.space.set_size,
                   parcels_.transposes    ? ", transposed into a buffer"
                   : parcels_.is_buffered ? ", through a buffer"
                                          : "");
}

}  // namespace tenfold::cpu
