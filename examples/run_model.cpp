// Runs a model that takes one float32 input of shape [batch, 1000], on a row of zeros.

#include <cstdio>
#include <tenfold/tenfold.hpp>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: run_model MODEL\n", stderr);
    return 2;
  }
  try {
    const tenfold::Model model = tenfold::Model::load(argv[1]);
    const std::vector<float> zeros(1000);
    const tenfold::View row = {zeros.data(), tenfold::DType::float32, {1, 1000}};
    for (const auto& [name, tensor] : model.run({{model.inputs().at(0).name, row}})) {
      std::printf("%s: %g\n", name.c_str(), *static_cast<const float*>(tensor.view.data));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
