// Element-wise ops with broadcasting. Operands are read a block at a time into the lane type, so
// one loop serves all strides and several dtypes.

#include <algorithm>

#include "core/fail.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/formulas.hpp"

namespace tenfold::graph::ops {
namespace {

/// Four blocks of float64 fill half of an L1 cache.
constexpr std::int64_t kBlock = 512;

template <class Lane>
void fill(BlockLoop loop, const std::vector<ElementReader>& readers, const Tensor& result,
          Executor& executor) {
  const auto size = static_cast<std::int64_t>(size_of(result.dtype));
  const bool holds_lanes =
      visit_dtype(result.dtype, []<class T>() { return std::is_same_v<T, Lane>; });
  for_each_part(result.count(), executor, [&](std::int64_t first, std::int64_t total) {
    std::array<std::array<Lane, kBlock>, kMaxOperands + 1> room;
    for (std::int64_t at = first; at < first + total; at += kBlock) {
      const std::int64_t count = std::min(kBlock, first + total - at);
      std::array<const void*, kMaxOperands> operands = {};
      for (std::size_t i = 0; i < readers.size(); ++i) {
        operands[i] = readers[i].read(at, count, room[i].data());
      }
      std::byte* to = result.to_fill() + at * size;
      if (holds_lanes) {
        loop(operands, static_cast<std::size_t>(count), to);
      } else {
        loop(operands, static_cast<std::size_t>(count), room.back().data());
        store_elements(room.back().data(), static_cast<std::size_t>(count), result.dtype, to);
      }
    }
  });
}

/// Computes in the lane type that holds `arithmetic`, and gives a tensor of the call's shape.
Tensor evaluate(const Call& call, std::string_view type, const std::vector<Tensor>& operands,
                DType arithmetic, DType dtype) {
  const Loops& loops = formula_of(type).loops;
  if (!is_float(arithmetic) && loops.int64 == nullptr) {
    fail(ErrorCode::unsupported_dtype, "it takes floats, not {}", name_of(arithmetic));
  }
  Tensor result = Tensor::allocate(dtype, call.shape());
  std::vector<ElementReader> readers;
  readers.reserve(operands.size());
  for (const Tensor& operand : operands) readers.emplace_back(operand.broadcast_to(result.shape));
  if (arithmetic == DType::float64) {
    fill<double>(loops.float64, readers, result, call.executor());
  } else if (is_float(arithmetic)) {
    fill<float>(loops.float32, readers, result, call.executor());
  } else if (arithmetic == DType::uint64) {
    fill<std::uint64_t>(loops.uint64, readers, result, call.executor());
  } else {
    fill<std::int64_t>(loops.int64, readers, result, call.executor());
  }
  return result;
}

/// One element of Shape arithmetic.
Dim combine(const Site& site, const std::vector<Dim>& x) {
  const std::string_view type = site.node.type;
  if (type == "Neg") return Dim(0) - x[0];
  if (type == "Add") return x[0] + x[1];
  if (type == "Sub") return x[0] - x[1];
  if (type == "Mul") return site.symbols.product(x[0], x[1]);
  if (type == "Div") return site.symbols.quotient(x[0], x[1]);
  if (type == "Where") return x[0].known() ? x[x[0].is(0) ? 2 : 1] : Dim();
  if (type != "Equal") return {};
  if (same(x[0], x[1])) return 1;
  const auto below = [](Dim a, Dim b) { return a.known() && a.number() < 0 && b.never_negative(); };
  return differ(x[0], x[1]) || below(x[0], x[1]) || below(x[1], x[0]) ? 0 : Dim();
}

void follow_terms(Site& site) {
  auto terms = terms_of(site.out());
  // Narrower integers wrap at sizes that extents reach.
  const std::optional<DType> dtype = site.out().element.dtype;
  if (!terms || (dtype != DType::int64 && dtype != DType::boolean)) return;
  std::vector<std::vector<Dim>> operands(terms->size());
  for (const Fact* input : site.inputs) {
    const auto own = terms_of(*input);
    if (!own) return;
    for (std::size_t i = 0; i < terms->size(); ++i) operands[i].push_back((*own)[i % own->size()]);
  }
  for (std::size_t i = 0; i < terms->size(); ++i) (*terms)[i] = combine(site, operands[i]);
  site.out().terms = terms;
}

void broadcast_inputs(Site& site) {
  Shape shape;
  for (const Fact* input : site.inputs) {
    if (input == nullptr) continue;
    if (!input->shape) return;
    shape = broadcast(shape, *input->shape, site.symbols);
  }
  site.out().shape = shape;
}

void arithmetic_rule(Site& site) {
  site.out().element = site.common_element();
  broadcast_inputs(site);
  follow_terms(site);
}

void predicate_rule(Site& site) {
  static_cast<void>(site.common_element());
  site.out().element = DType::boolean;
  broadcast_inputs(site);
  follow_terms(site);
}

void run_formula(Call& call) {
  std::vector<Tensor> operands;
  for (const Tensor* input : call.inputs) operands.push_back(*input);
  const bool by_tanh = call.node.type == "Gelu" && call.node.text("approximate", "") == "tanh";
  const Formula& formula = formula_of(by_tanh ? "Gelu:tanh" : call.node.type);
  for (const Parameter& parameter : formula.parameters) {
    if (parameter.name.empty()) break;
    operands.push_back(Tensor::scalar(call.node.real(parameter.name, parameter.otherwise)));
  }
  call.outputs = {evaluate(call, formula.type, operands, call.in(0).dtype, call.dtype())};
}

void run_division(Call& call) {
  const Tensor& divisor = call.in(1);
  if (!is_float(divisor.dtype) && element_count(call.shape()) > 0) {
    bool nonzero = false;
    reduce(Op::all, divisor.view(), Axes::all(), {&nonzero, DType::boolean},
           {.executor = call.engine.executor});
    if (!nonzero) fail(ErrorCode::invalid_argument, "it divides an integer by zero");
  }
  const bool truncated = call.node.type == "Mod" && call.node.integer("fmod", 0) != 0;
  call.outputs = {evaluate(call, truncated ? "Mod:fmod" : call.node.type, {call.in(0), divisor},
                           divisor.dtype, call.dtype())};
}

void power_rule(Site& site) {
  site.out().element = site.in(0).element;
  broadcast_inputs(site);
}

void run_power(Call& call) {
  const DType base = call.in(0).dtype;
  const DType exponent = call.in(1).dtype;
  const bool alike = base == exponent || (!is_float(base) && !is_float(exponent));
  call.outputs = {
      evaluate(call, "Pow", {call.in(0), call.in(1)}, alike ? base : DType::float64, base)};
}

void where_rule(Site& site) {
  const ElementType& condition = site.in(0).element;
  if (condition.known() && condition.dtype != DType::boolean) {
    fail(ErrorCode::unsupported_dtype, "its condition must be bool, not {}", condition.name);
  }
  site.out().element = site.common_element(1);
  broadcast_inputs(site);
  follow_terms(site);
}

void run_where(Call& call) {
  call.outputs = {
      evaluate(call, "Where", {call.in(0), call.in(1), call.in(2)}, call.dtype(), call.dtype())};
}

void run_is_inf(Call& call) {
  const auto flag = [&](std::string_view name) {
    return Tensor::scalar(call.node.integer(name, 1) != 0);
  };
  call.outputs = {evaluate(call, "IsInf",
                           {call.in(0), flag("detect_negative"), flag("detect_positive")},
                           call.in(0).dtype, DType::boolean)};
}

/// Max, Min, Sum and Mean of any number of operands.
void run_variadic(Call& call) {
  const std::string_view type = call.node.type;
  const bool adds = type == "Sum" || type == "Mean";
  // A partial sum of 16-bit floats may not fit one.
  const DType dtype =
      adds && is_float(call.dtype()) && size_of(call.dtype()) == 2 ? DType::float32 : call.dtype();
  Tensor total = call.in(0);
  for (const Tensor* next : call.inputs.subspan(1))
    total = evaluate(call, adds ? "Add" : type, {total, *next}, dtype, dtype);
  if (type == "Mean") {
    const Tensor count = Tensor::scalar(static_cast<double>(call.inputs.size()));
    total = evaluate(call, "Div", {total, count}, dtype, call.dtype());
  }
  call.outputs = {
      total.dtype == call.dtype() ? total : evaluate(call, "Cast", {total}, dtype, call.dtype())};
}

/// The bounds may be float32 whatever the data is, since old opsets have them as attributes.
void clip_rule(Site& site) {
  like_first_input(site);
  for (std::size_t bound = 1; bound < site.inputs.size(); ++bound) {
    if (site.has(bound) && count_of(site.in(bound)).value_or(1) != 1) {
      fail(ErrorCode::shape_mismatch, "its bounds must be scalars");
    }
  }
}

void run_clip(Call& call) {
  Tensor result = call.in(0);
  for (std::size_t bound = 1; bound < call.inputs.size(); ++bound) {
    if (call.inputs[bound] == nullptr) continue;
    result = evaluate(call, bound == 1 ? "Max" : "Min", {result, call.in(bound).merged()},
                      result.dtype, result.dtype);
  }
  call.outputs = {result};
}

void cast_rule(Site& site) {
  like_first_input(site);
  const ElementType to =
      site.has(1) ? site.in(1).element : site.node.find<ElementType>("to").value_or(ElementType());
  site.out().element = to;
  // An extent that an exporter passes through int32 is taken to fit.
  if (to.dtype == DType::int64 || to.dtype == DType::int32 || to == site.in(0).element) {
    site.out().terms = site.in(0).terms;
  }
  if (auto& terms = site.out().terms; terms && to.dtype == DType::int32) {
    for (Dim& term : *terms) term = term.known() ? static_cast<std::int32_t>(term.number()) : term;
  }
}

void run_cast(Call& call) {
  const Tensor& input = call.in(0);
  const DType to = call.dtype();
  if (to == input.dtype) {
    call.outputs = {input};
  } else {
    // The source's own lane type holds it exactly, so the only rounding is the last.
    call.outputs = {evaluate(call, "Cast", {input}, input.dtype, to)};
  }
}

}  // namespace

std::vector<Operator> elementwise() {
  std::vector<Operator> table = {
      {"Div", 2, 2, &arithmetic_rule, &run_division},
      {"Mod", 2, 2, &arithmetic_rule, &run_division},
      {"Pow", 2, 2, &power_rule, &run_power},
      {"Where", 3, 3, &where_rule, &run_where},
      {"IsInf", 1, 1, &predicate_rule, &run_is_inf},
      {"Clip", 1, 3, &clip_rule, &run_clip},
      {"Cast", 1, 1, &cast_rule, &run_cast},
      {"CastLike", 2, 2, &cast_rule, &run_cast},
  };
  for (const std::string_view type : {"Max", "Min", "Sum", "Mean"}) {
    table.push_back({type, 1, Operator::kAny, &arithmetic_rule, &run_variadic});
  }
  for (const Formula& formula : formulas()) {
    const bool has_own_row = std::ranges::count(table, formula.type, &Operator::type) > 0;
    if (has_own_row || formula.type.find(':') != std::string_view::npos) continue;
    std::size_t inputs = formula.loops.operands;
    for (const Parameter& parameter : formula.parameters) inputs -= parameter.name.empty() ? 0 : 1;
    table.push_back({formula.type, inputs, inputs,
                     formula.gives_bool ? &predicate_rule : &arithmetic_rule, &run_formula});
  }
  return table;
}

}  // namespace tenfold::graph::ops
