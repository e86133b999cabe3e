find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include())"
  OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# A cached path would name an earlier build's temporary environment.
unset(nanobind_DIR CACHE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  extension/accumulator.cpp extension/arrays.cpp extension/conventions.cpp extension/describe.cpp
  extension/dlpack.cpp extension/domains.cpp extension/gil.cpp extension/model.cpp
  extension/module.cpp extension/order.cpp extension/reductions.cpp extension/request.cpp)
target_include_directories(_core SYSTEM PRIVATE ${numpy_headers})
# Hiding its symbols keeps this copy of the engine apart from any other in the process.
target_link_libraries(_core PRIVATE tenfold_models tenfold_exports)
install(TARGETS _core DESTINATION tenfold COMPONENT wheel EXCLUDE_FROM_ALL)
