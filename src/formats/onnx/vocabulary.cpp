#include "formats/onnx/vocabulary.hpp"

#include <algorithm>
#include <array>

#include "core/dtype_traits.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/onnx/signatures.hpp"
#include "formats/onnx/spelling.hpp"

namespace tenfold::onnx {
namespace {

// For want of a float16 kernel, the runtime casts around its float32 one.
constexpr DTypes kUsualFloats = any_of(DType::float16, DType::float32, DType::float64);
constexpr DTypes kUsualNumbers = kUsualFloats | any_of(DType::int32, DType::int64);
constexpr DTypes kBytes = any_of(DType::int8, DType::uint8);

/// An op that passes write: the first opset with a kernel for it, and that kernel's input types.
struct Kernel {
  std::string_view op_type;
  std::int64_t from;
  DTypes dtypes;
};

constexpr auto kKernels = std::to_array<Kernel>({
    {"Identity", 1, kEveryDType},
    {"Squeeze", 1, kEveryDType},
    {"Unsqueeze", 1, kEveryDType},
    {"Transpose", 1, kEveryDType},
    {"Shape", 1, kEveryDType},
    {"Gather", 1, kEveryDType},
    {"Cast", 6, kEveryDType},
    {"Expand", 8, kEveryDType & ~any_of(DType::bfloat16)},
    {"ConstantOfShape", 9, kEveryDType},
    {"Abs", 6, kUsualNumbers},
    {"Log", 6, kUsualFloats},
    {"Add", 7, kUsualNumbers},
    {"Mul", 7, kUsualNumbers},
    {"Softmax", 1, kUsualFloats},
    {"LogSoftmax", 1, kUsualFloats},
    {"LayerNormalization", 17, kUsualFloats},
    {"RMSNormalization", 23, kUsualFloats},
    {"GlobalAveragePool", 1, any_of(DType::float32)},
    {"GlobalMaxPool", 1, any_of(DType::float32)},
    {"ReduceSum", 1, kUsualNumbers},
    {"ReduceMean", 1, kUsualNumbers},
    {"ReduceProd", 1, kUsualNumbers},
    {"ReduceL1", 1, kUsualNumbers},
    {"ReduceL2", 1, kUsualNumbers},
    {"ReduceSumSquare", 1, kUsualNumbers},
    {"ReduceLogSum", 1, kUsualFloats},
    {"ReduceLogSumExp", 1, kUsualFloats},
    {"ReduceMin", 1, kUsualNumbers},
    {"ReduceMin", 12, kBytes},
    {"ReduceMin", 20, any_of(DType::boolean)},
    {"ReduceMax", 1, kUsualNumbers},
    {"ReduceMax", 12, kBytes},
    {"ReduceMax", 20, any_of(DType::boolean)},
    {"ArgMin", 1, kUsualNumbers | kBytes},
    {"ArgMax", 1, kUsualNumbers | kBytes},
});

/// Before this opset, a Constant node holds only floats.
constexpr std::int64_t kAnyConstantFrom = 9;

}  // namespace

std::optional<std::string_view> Vocabulary::spelling_of(const graph::Module& module,
                                                        const graph::Node& node) const {
  const std::optional<Spelled> spelled = spell(module, node, opset_);
  if (!spelled) return std::nullopt;
  const auto is_new_integer = [&](graph::ValueId id) {
    return id != graph::kOmitted && module.values[id].name.empty() && module.values[id].stored &&
           !is_float(module.fact(id).element.dtype.value_or(DType::boolean));
  };
  if (ir_version_ < kSeparateInitializersIr && opset_ < kAnyConstantFrom &&
      std::ranges::any_of(spelled->inputs, is_new_integer)) {
    return std::nullopt;
  }
  return spelled->op_type;
}

std::optional<std::int64_t> Vocabulary::later_opset_with(std::string_view op_type) const {
  const auto* kernel = std::ranges::find(kKernels, op_type, &Kernel::op_type);
  return kernel != kKernels.end() && kernel->from > opset_ ? std::optional(kernel->from)
                                                           : std::nullopt;
}

bool Vocabulary::runs(const graph::Module& module, const graph::Node& node) const {
  const std::optional<DType> dtype = module.fact(node.inputs[0]).element.dtype;
  return dtype && std::ranges::any_of(kKernels, [&](const Kernel& kernel) {
           return kernel.op_type == node.spelling && opset_ >= kernel.from &&
                  (kernel.dtypes & any_of(*dtype)) != 0;
         });
}

}  // namespace tenfold::onnx
