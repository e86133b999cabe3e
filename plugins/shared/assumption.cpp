#include "assumption.hpp"

#include <algorithm>
#include <bit>

#include "graph/elements.hpp"
#include "graph/operator.hpp"

namespace tenfold::plugin {
namespace {

/// Whether the lists are as long, and equal wherever the first has a number.
template <class Numbers>
bool agree(const std::vector<graph::Dim>& expected, const Numbers& actual) {
  return std::ranges::equal(expected, actual, [](graph::Dim dim, std::int64_t number) {
    return !dim.known() || dim.number() == number;
  });
}

/// As bits, so that NaN equals itself.
std::uint64_t bits_of_only_element(const graph::Tensor& tensor) {
  return std::bit_cast<std::uint64_t>(graph::elements_of<double>(tensor)[0]);
}

}  // namespace

Assumption::Assumption(const graph::Fact& fact) : shape_(fact.shape) {
  if (fact.data || fact.terms) integers_ = graph::terms_of(fact);
  if (fact.data && graph::count_of(fact) == 1) number_ = bits_of_only_element(fact.data());
}

bool Assumption::holds_for(const graph::Tensor& tensor) const {
  if (shape_ && !agree(*shape_, tensor.shape)) return false;
  if (integers_) return agree(*integers_, graph::elements_of<std::int64_t>(tensor));
  return !number_ || *number_ == bits_of_only_element(tensor);
}

}  // namespace tenfold::plugin
