// Compiles a model for the CPU with its reductions on Tenfold, and prints what was taken and left.

#include <iostream>
#include <openvino/runtime/core.hpp>

#include "substitute.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: host MODEL");
  ov::Core core;
  const std::shared_ptr<ov::Model> model = core.read_model(argv[1]);
  tenfold::openvino::Substitute pass;
  pass.run_on_model(model);
  const ov::CompiledModel compiled = core.compile_model(model, "CPU");
  std::cout << pass.report();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
