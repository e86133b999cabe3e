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
constexpr DTypes kFloats = any_of(DType::float16, DType::float32, DType::float64);
constexpr DTypes kNumbers = kFloats | any_of(DType::int32, DType::int64);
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
    {"Abs", 6, kNumbers},
    {"Log", 6, kFloats},
    {"Add", 7, kNumbers},
    {"Mul", 7, kNumbers},
    {"Softmax", 1, kFloats},
    {"LogSoftmax", 1, kFloats},
    {"LayerNormalization", 17, kFloats},
    {"RMSNormalization", 23, kFloats},
    {"GlobalAveragePool", 1, any_of(DType::float32)},
    {"GlobalMaxPool", 1, any_of(DType::float32)},
    {"ReduceSum", 1, kNumbers},
    {"ReduceMean", 1, kNumbers},
    {"ReduceProd", 1, kNumbers},
    {"ReduceL1", 1, kNumbers},
    {"ReduceL2", 1, kNumbers},
    {"ReduceSumSquare", 1, kNumbers},
    {"ReduceLogSum", 1, kFloats},
    {"ReduceLogSumExp", 1, kFloats},
    {"ReduceMin", 1, kNumbers},
    {"ReduceMin", 12, kBytes},
    {"ReduceMin", 20, any_of(DType::boolean)},
    {"ReduceMax", 1, kNumbers},
    {"ReduceMax", 12, kBytes},
    {"ReduceMax", 20, any_of(DType::boolean)},
    {"ArgMin", 1, kNumbers | kBytes},
    {"ArgMax", 1, kNumbers | kBytes},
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

bool Vocabulary::runs(const graph::Module& module, const graph::Node& node) const {
  const std::optional<DType> dtype = module.fact(node.inputs[0]).element.dtype;
  return dtype && std::ranges::any_of(kKernels, [&](const Kernel& kernel) {
           return kernel.op_type == node.spelling && opset_ >= kernel.from &&
                  (kernel.dtypes & any_of(*dtype)) != 0;
         });
}

}  // namespace tenfold::onnx
