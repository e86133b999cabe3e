#include "data/small_floats.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/float_mode.hpp"
#include "io/scratch.hpp"
#include "plan/slabs.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::data {
namespace {

struct SmallFloat {
  /// None of them has an infinity.
  [[nodiscard]] float value_of(int code) const {
    if (fraction_bits == 0) return code == 0xFF ? NAN : std::ldexp(1.0F, code - bias);
    // The code that would be -0 is the only NaN.
    if (code == 0x80) return NAN;
    const int exponent = code % 0x80 >> fraction_bits;
    const int one = 1 << fraction_bits;
    const auto digits = static_cast<float>(code % one + (exponent > 0 ? one : 0));
    return std::ldexp(code < 0x80 ? digits : -digits, std::max(exponent, 1) - bias - fraction_bits);
  }

  /// In ml_dtypes and PyTorch, in safetensors, in ONNX, and in OpenVINO.
  std::array<std::string_view, 4> names;
  int fraction_bits;
  int bias;
};

constexpr auto kSmallFloats = std::to_array<SmallFloat>({
    {{"float8_e8m0fnu", "F8_E8M0", "float8e8m0", "f8e8m0"}, 0, 127},
    {{"float8_e4m3fnuz", "F8_E4M3FNUZ", "float8e4m3fnuz"}, 3, 8},
    {{"float8_e5m2fnuz", "F8_E5M2FNUZ", "float8e5m2fnuz"}, 2, 16},
});

}  // namespace

std::optional<Tensor> of_small_floats(std::string_view dtype, const View& codes) {
  const auto* type = std::ranges::find_if(kSmallFloats, [&](const SmallFloat& each) {
    return !dtype.empty() && std::ranges::count(each.names, dtype) > 0;
  });
  if (type == kSmallFloats.end()) return std::nullopt;
  const DefaultFloatMode mode;
  std::array<float, 256> values = {};
  for (int code = 0; float& value : values) value = type->value_of(code++);

  const auto room = std::make_shared<io::Scratch>(
      static_cast<std::size_t>(element_count(codes.shape)) * sizeof(float));
  auto* const start = reinterpret_cast<float*>(room->bytes().data());
  float* next = start;
  std::vector<std::uint8_t> dense(kSlabElements);
  plan::for_each_slab(codes.shape, 0, kSlabElements, [&](const plan::Slab& slab) {
    reduce(Op::max, slab.of(codes, codes.shape), Axes::none(),
           {dense.data(), DType::uint8, slab.shape});
    next = std::transform(dense.begin(), dense.begin() + element_count(slab.shape), next,
                          [&](std::uint8_t code) { return values[code]; });
  });
  return Tensor{std::string(type->names[0]),
                {codes.shape.begin(), codes.shape.end()},
                View{start, DType::float32, codes.shape},
                {},
                room};
}

}  // namespace tenfold::data
