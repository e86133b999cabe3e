find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include())"
  OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# A cached path would name an earlier build's temporary environment.
unset(nanobind_DIR CACHE)
find_package(nanobind CONFIG REQUIRED)

# From Python 3.12 on, one build serves every later release.
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  extension/accumulator.cpp extension/arrays.cpp extension/arrow.cpp extension/conventions.cpp
  extension/dlpack.cpp extension/gil.cpp extension/module.cpp
  extension/ops.cpp extension/reductions.cpp extension/request.cpp extension/search.cpp
  extension/warnings.cpp)
# nanobind's own sources, the one library so far, are quicker to compile as one.
get_target_property(nanobind_library _core LINK_LIBRARIES)
set_target_properties(${nanobind_library} PROPERTIES
  UNITY_BUILD ${TENFOLD_BUILD_BY_FOLDER} UNITY_BUILD_BATCH_SIZE 0)
# This one source defines NumPy's table of functions, which the others only declare.
set_property(SOURCE extension/arrays.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
tenfold_group_by_folder(_core)
# These are a group of their own, so that turning the models on compiles nothing again.
set(for_models extension/describe.cpp extension/model.cpp)
set_property(SOURCE ${for_models} PROPERTY UNITY_GROUP for_models)
if(TENFOLD_BUILD_MODELS)
  target_sources(_core PRIVATE ${for_models})
else()
  target_sources(_core PRIVATE extension/without_models.cpp)
endif()
target_compile_options(_core PRIVATE ${options_for_tiny_calls})
target_include_directories(_core SYSTEM PRIVATE ${numpy_headers})
target_link_libraries(_core PRIVATE tenfold_private)
tenfold_export(_core "" PyInit__core)
tenfold_add_to_wheel(_core)

foreach(package nanobind numpy)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "
from importlib.metadata import files
found = [file for file in files('${package}') or [] if file.name.startswith('LICENSE')]
print(*[file.locate() for file in sorted(found, key=lambda file: len(file.parts))[:1]])"
    OUTPUT_VARIABLE notice OUTPUT_STRIP_TRAILING_WHITESPACE)
  tenfold_carry_notices(${package} ${notice})
endforeach()
# nanobind includes a hash table, whose licence is the comment at the top of its header.
file(GLOB header ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h)
if(header)
  file(READ ${header} text)
  string(REGEX MATCH "^[^#]*" text "${text}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin_map/LICENSE "${text}")
  tenfold_carry_notices(robin_map ${CMAKE_CURRENT_BINARY_DIR}/robin_map/LICENSE)
endif()
