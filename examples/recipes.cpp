// The recipes of docs/recipes/cpp.md. Each checks the values that its comments give.

#include <array>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <tenfold/tenfold.hpp>
#include <thread>
#include <vector>

namespace {

template <class Range>
void expect(const Range& found, const Range& wanted, const std::string& recipe) {
  if (found != wanted) throw std::logic_error("wrong values in " + recipe);
}

void reduce_along_an_axis() {
  const std::vector<float> matrix = {1, 2, 3, 5, 8, 7};
  std::vector<float> means(3);
  tenfold::reduce(tenfold::Op::mean, tenfold::view(matrix, {2, 3}), {0}, tenfold::view(means));
  // means is {3, 5, 5}
  expect(means, {3, 5, 5}, __func__);
}

void reduce_a_slice() {
  const std::array<std::uint8_t, 6> rgb = {10, 200, 30, 40, 250, 60};
  std::array<std::uint64_t, 1> total{};
  const tenfold::View green = tenfold::view(&rgb[1], {2}, {3});
  tenfold::reduce(tenfold::Op::sum, green, tenfold::Axes::all(), tenfold::view(total));
  // total is {450}
  expect(total, {450}, __func__);
}

void plan_once() {
  std::vector<float> frame(4);
  std::vector<float> mean(2);
  std::vector<float> spread(2);
  const tenfold::View input = tenfold::view(frame, {2, 2});
  const tenfold::Plan plan({tenfold::Op::mean, tenfold::Op::std}, input, {0},
                           {tenfold::view(mean), tenfold::view(spread)});

  frame = {1, 2, 3, 6};
  plan.run({.first = frame.data()}, {mean.data(), spread.data()});
  // mean is {2, 4}, and spread is {1, 2}
  expect(mean, {2, 4}, __func__);
  expect(spread, {1, 2}, __func__);
}

void quantiles_and_top_k() {
  const std::vector<float> scores = {40, 10, 50, 20, 30};
  std::vector<float> quartiles(2);
  tenfold::quantile(tenfold::view(scores), {0.25, 0.75}, {0}, tenfold::view(quartiles));
  // quartiles is {20, 40}

  std::vector<float> least(2);
  std::vector<std::int64_t> places(2);
  tenfold::top_k(tenfold::view(scores), 2, -1, tenfold::view(least), tenfold::view(places),
                 {.smallest = true});
  // least is {10, 20}, and places is {1, 3}
  expect(quartiles, {20, 40}, __func__);
  expect(least, {10, 20}, __func__);
  expect(places, {1, 3}, __func__);
}

void groups_and_windows() {
  const std::vector<double> sales = {1, 2, 6, 4};
  const std::vector<int> shops = {0, 1, 0, 1};
  std::vector<double> totals(2);
  tenfold::grouped(tenfold::Op::sum, tenfold::view(sales), {tenfold::view(shops), 2}, {0},
                   tenfold::view(totals));
  // totals is {7, 6}

  std::vector<double> smooth(4);
  tenfold::moving(tenfold::Op::mean, tenfold::view(sales), {.size = 2, .min_count = 1}, 0,
                  tenfold::view(smooth));
  // smooth is {1, 1.5, 4, 5}
  expect(totals, {7, 6}, __func__);
  expect(smooth, {1, 1.5, 4, 5}, __func__);
}

void chunks() {
  tenfold::Accumulator highest(tenfold::Op::max, {0});
  for (const std::vector<int>& rows : {std::vector{1, 8, 3, 6}, std::vector{7, 2, 5, 4}})
    highest.update(tenfold::view(rows, {2, 2}));

  std::vector<int> result(2);
  highest.result(tenfold::view(result));
  // result is {7, 8}
  expect(result, {7, 8}, __func__);
}

struct TwoThreads final : tenfold::Executor {
  int concurrency() const override { return 2; }

  void run(std::size_t count, Task task, void* context) override {
    const auto every_second = [&](std::size_t first) {
      for (std::size_t i = first; i < count; i += 2) task(context, i);
    };
    const std::jthread other(every_second, 1);
    every_second(0);
  }
};

void own_threads() {
  const std::vector<float> ones(4'000'000, 1);
  std::vector<float> total(1);
  TwoThreads threads;
  tenfold::reduce(tenfold::Op::sum, tenfold::view(ones), {0}, tenfold::view(total),
                  {.executor = &threads});
  expect(total, {4'000'000}, __func__);
}

}  // namespace

int main() try {
  reduce_along_an_axis();
  reduce_a_slice();
  plan_once();
  quantiles_and_top_k();
  groups_and_windows();
  chunks();
  own_threads();
  std::cout << "All recipes hold.\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
