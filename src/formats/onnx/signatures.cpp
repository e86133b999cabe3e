#include "formats/onnx/signatures.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace tenfold::onnx {
namespace {

constexpr DTypes kBool = any_of(DType::boolean);
constexpr DTypes kBrainFloat = any_of(DType::bfloat16);
constexpr DTypes kIeeeFloats = any_of(DType::float16, DType::float32, DType::float64);
constexpr DTypes kFloats = kIeeeFloats | kBrainFloat;
constexpr DTypes kSigned = any_of(DType::int8, DType::int16, DType::int32, DType::int64);
constexpr DTypes kWideIntegers = any_of(DType::int32, DType::int64, DType::uint32, DType::uint64);
constexpr DTypes kNumbers = kEveryDType & ~kBool;

/// Types that some ops take from an opset on.
struct TypeRow {
  std::string_view op_types;
  std::int64_t from;
  DTypes dtypes;
};

constexpr std::string_view kArithmetic = "Add Sub Mul Div";
constexpr std::string_view kWithBrainFloatFrom22 =
    "Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Round Elu Selu HardSigmoid Softplus "
    "Softsign ThresholdedRelu GlobalLpPool InstanceNormalization LpNormalization";

/// An op's rows are in the order of their opsets. An op without a row has always taken every type.
constexpr auto kTypes = std::to_array<TypeRow>({
    {"Abs Sign Clip Max Min Mod Less Greater", 13, kNumbers},
    {"Not And Or Xor", 13, kBool},
    {"Reciprocal Sqrt Exp Log Floor Ceil Erf Tanh Sigmoid IsNaN Sum Mean Softmax LogSoftmax", 13,
     kFloats},
    {kWithBrainFloatFrom22, 13, kIeeeFloats},
    {kWithBrainFloatFrom22, 22, kBrainFloat},
    {kArithmetic, 13, kFloats | kWideIntegers},
    {kArithmetic, 14, kNumbers},
    {"Neg", 13, kFloats | kSigned},
    // Opset 14 adds the signed integers, but ONNX Runtime has a kernel for only some of them.
    {"Relu", 13, kFloats},
    {"Pow", 13, kFloats | any_of(DType::int32, DType::int64)},
    {"Pow:exponent", 13, kNumbers & ~kBrainFloat},
    {"Pow:exponent", 15, kBrainFloat},
    {"Gather:indices", 13, any_of(DType::int32, DType::int64)},
    // Their schemas have narrower types too, but ONNX Runtime long had no kernels for them.
    {"TopK CumSum", 13,
     any_of(DType::float32, DType::float64, DType::int32, DType::int64, DType::uint64)},
    {"LessOrEqual GreaterOrEqual", 13, kNumbers & ~kBrainFloat},
    {"LeakyRelu", 13, kIeeeFloats},
    {"PRelu", 13, kIeeeFloats | kWideIntegers},
    {"Where ConstantOfShape", 13, kEveryDType & ~kBrainFloat},
    {"LessOrEqual GreaterOrEqual LeakyRelu PRelu Where", 16, kBrainFloat},
    {"ConstantOfShape", 20, kBrainFloat},
    {"IsInf", 13, any_of(DType::float32, DType::float64)},
    {"IsInf", 20, kFloats},
    {"Range", 13, any_of(DType::int16, DType::int32, DType::int64, DType::float32, DType::float64)},
    {"Range", 27, kFloats},
    {"Celu", 13, any_of(DType::float32)},
    {"Celu", 28, kFloats},
    // Its schema lists all floats, but its definition long added an epsilon of float32 to them.
    {"MeanVarianceNormalization", 13, any_of(DType::float32)},
    {"MeanVarianceNormalization", 29, kFloats},
    {"HardSwish", 14, kIeeeFloats},
    {"Mish", 18, kIeeeFloats},
    {"HardSwish Mish", 22, kBrainFloat},
    {"CastLike", 15, kEveryDType},
    {"LayerNormalization", 17, kFloats},
    {"Gelu", 20, kFloats},
    {"RMSNormalization", 23, kFloats},
    {"Swish", 24, kFloats},
    {"Expm1 Log1p", 29, kFloats},
});

struct AttributeRow {
  std::string_view op_types;
  std::string_view attributes;
  std::int64_t from = kOldestWrittenOpset;
};

constexpr auto kAttributes = std::to_array<AttributeRow>({
    {"Concat Flatten Gather GatherElements Split Softmax LogSoftmax", "axis"},
    {"TopK", "axis largest"},
    {"CumSum", "exclusive reverse"},
    {"Celu Elu LeakyRelu Swish ThresholdedRelu", "alpha"},
    {"HardSigmoid", "alpha beta"},
    {"Selu", "alpha gamma"},
    {"Gelu", "approximate"},
    {"Mod", "fmod"},
    {"IsInf", "detect_negative detect_positive"},
    {"Cast", "to"},
    {"Transpose", "perm"},
    {"Reshape", "allowzero", 14},
    {"Shape", "start end", 15},
    {"Split", "num_outputs", 18},
    {"LayerNormalization RMSNormalization", "axis epsilon stash_type"},
    {"InstanceNormalization", "epsilon"},
    {"LpNormalization", "axis p"},
    {"MeanVarianceNormalization", "axes"},
    {"MeanVarianceNormalization", "epsilon", 29},
});

}  // namespace

std::int64_t ir_version_of(std::int64_t opset) {
  constexpr std::array kLastOpsetsFromIr7 = {14, 18, 20, 22, 23, 24, 27};
  return 7 + std::ranges::count_if(kLastOpsetsFromIr7, [opset](int last) { return last < opset; });
}

void check_written_opset(std::int64_t opset) {
  if (opset < kOldestWrittenOpset || opset > kNewestOpset) {
    fail(ErrorCode::invalid_argument, "the opset must be from {} to {}, not {}",
         kOldestWrittenOpset, kNewestOpset, opset);
  }
}

bool lists(std::string_view names, std::string_view name) {
  for (std::size_t start = 0; start < names.size();) {
    const std::size_t end = std::min(names.find(' ', start), names.size());
    if (names.substr(start, end - start) == name) return true;
    start = end + 1;
  }
  return false;
}

std::optional<std::int64_t> first_opset_taking(std::string_view op_type, DTypes dtypes) {
  bool has_rows = false;
  for (const TypeRow& row : kTypes) {
    if (!lists(row.op_types, op_type)) continue;
    if ((row.dtypes & dtypes) != 0) return row.from;
    has_rows = true;
  }
  return has_rows ? std::nullopt : std::optional(kOldestWrittenOpset);
}

std::optional<std::int64_t> first_opset_with(std::string_view op_type, std::string_view attribute) {
  for (const AttributeRow& row : kAttributes) {
    if (lists(row.op_types, op_type) && lists(row.attributes, attribute)) return row.from;
  }
  return std::nullopt;
}

}  // namespace tenfold::onnx
