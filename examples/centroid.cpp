// The centroid of 20 million points, where a running float32 sum would be far off.

#include <array>
#include <iostream>
#include <tenfold/tenfold.hpp>
#include <vector>

int main() try {
  using Point = std::array<float, 3>;
  const std::vector<Point> points(20'000'000, {0.1F, 2, -3});
  Point centroid{};

  const tenfold::View input = tenfold::view(points[0].data(), {std::ssize(points), 3});
  const tenfold::MutableView output = tenfold::view(centroid);
  tenfold::reduce(tenfold::Op::mean, input, {0}, output);
  std::cout << "centroid: " << centroid[0] << ' ' << centroid[1] << ' ' << centroid[2] << '\n';

  // For many tensors of one layout, plan once.
  const tenfold::Plan highest(tenfold::Op::max, input, {0}, output);
  highest.execute(points.data(), centroid.data());
  std::cout << highest.explain();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
