#include "cli/compare_command.hpp"

#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "core/fail.hpp"

namespace tenfold::cli {

void compare_in_python(std::span<char* const> arguments) {
  // The current folder is taken off the path, so that no file there stands in for a module.
  constexpr const char* kProgram =
      "import sys; sys.path[:] = filter(None, sys.path); "
      "from tenfold._models.command import main; sys.exit(main())";
  // The launcher that pip installs names its own interpreter.
  const char* python = std::getenv("TENFOLD_PYTHON");
  std::vector<const char*> command = {python != nullptr ? python : "python3", "-c", kProgram};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.push_back(nullptr);
  execvp(command[0], const_cast<char* const*>(command.data()));
  fail(ErrorCode::invalid_argument, "compare needs python3, with Tenfold's package installed");
}

}  // namespace tenfold::cli
