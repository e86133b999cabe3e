cmake_minimum_required(VERSION 3.22)
project(tenfold VERSION 0.2.0 LANGUAGES C CXX
  DESCRIPTION "Accurate, reproducible tensor reductions at the speed of memory")

option(TENFOLD_BUILD_MODELS "Build tenfold::Model, which the command and the plugins need" ON)
# A project that includes this one wants only the library.
set(wants_programs OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(wants_programs ${TENFOLD_BUILD_MODELS})
endif()
option(TENFOLD_BUILD_CLI "Build the tenfold command" ${wants_programs})
option(TENFOLD_BUILD_PLUGINS "Build the plugins for ONNX Runtime and OpenVINO" ${wants_programs})
option(TENFOLD_STATIC "Make tenfold::tenfold a static library" OFF)
option(TENFOLD_BUILD_PYTHON "Build the Python extension" OFF)
option(TENFOLD_CUDA "Build the CUDA back end" OFF)
option(TENFOLD_BUILD_TESTS "Build the C++ tests, the examples and the kernel benchmarks" OFF)
option(TENFOLD_BUILD_FUZZERS "With the tests and Clang, build the readers' libFuzzer targets" OFF)
option(TENFOLD_BUILD_BY_FOLDER "Compile the sources of each folder as one, which is quicker from clean" ON)

set(TENFOLD_ONNXRUNTIME_ROOT "" CACHE PATH "A copy of ONNX Runtime, for the plugin's headers")
set(TENFOLD_DOWNLOAD "" CACHE STRING "Dependencies to download even if they are installed, or all")
set(TENFOLD_DOWNLOAD_MIRROR "$ENV{TENFOLD_DOWNLOAD_MIRROR}" CACHE STRING
  "An address that has a copy of the folder downloads/")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# A project that includes this one may have no build type, which means no optimisation.
add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")

find_program(TENFOLD_CCACHE ccache)
if(TENFOLD_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${TENFOLD_CCACHE}")
endif()

include(GNUInstallDirs)
include(cmake/downloads.cmake)
include(cmake/dependencies.cmake)
include(cmake/exports.cmake)

# The error bounds and the equal bits hold only for arithmetic done exactly as it is written.
# A switch without a default must name every enumerator, so a new one is handled everywhere.
add_library(tenfold_settings INTERFACE)
target_include_directories(tenfold_settings INTERFACE include src)
target_compile_options(tenfold_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-fno-fast-math;-ffp-contract=off;-fno-math-errno;-Wall;-Wextra;-Werror=switch>")
target_link_libraries(tenfold_settings INTERFACE tenfold_fmt Threads::Threads ${CMAKE_DL_LIBS})

# GCC clears a struct with `rep stos`, which is slow to start. A tiny call clears several.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(options_for_tiny_calls -mstringop-strategy=libcall)
endif()

# GCC then collects its garbage less often, which shortens the build and changes no code.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=524288>)

# Most of a small file's time goes to its headers, which a folder then reads once. A source with
# options of its own is not grouped with others.
function(tenfold_group_by_folder target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TENFOLD_BUILD_BY_FOLDER} UNITY_BUILD_MODE GROUP)
  # GCC takes a grouped source for a header, whose classes should not hold local types.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP in_${folder})
  endforeach()
endfunction()

# For code outside the hot loops, which takes far less time to compile at a lower level.
function(tenfold_optimize_less target level)
  target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O${level}>)
endfunction()

include(cmake/kernels.cmake)
include(cmake/cuda.cmake)

file(GLOB engine_sources CONFIGURE_DEPENDS
  src/core/*.cpp src/algebra/*.cpp src/plan/*.cpp src/cpu/*.cpp src/cpu/threads/*.cpp
  src/cpu/axes/*.cpp src/cpu/normalize/*.cpp src/cpu/select/*.cpp src/cpu/domains/*.cpp
  src/cpu/backward/*.cpp src/stream/*.cpp src/api/*.cpp)
add_library(tenfold_objects OBJECT ${engine_sources}
  src/cuda/architectures.cpp src/cuda/launch.cpp src/cuda/program.cpp)
target_link_libraries(tenfold_objects PRIVATE tenfold_settings)
target_compile_options(tenfold_objects PRIVATE ${options_for_tiny_calls})
tenfold_keep_visible(tenfold_objects)
tenfold_group_by_folder(tenfold_objects)
set_property(SOURCE src/api/info.cpp PROPERTY
  COMPILE_DEFINITIONS TENFOLD_VERSION="${PROJECT_VERSION}")

# With its inner layers, for the tests and the benchmarks.
add_library(tenfold_engine STATIC EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:tenfold_objects> ${kernel_objects})
target_link_libraries(tenfold_engine PUBLIC tenfold_settings ${cuda_libraries})

if(TENFOLD_STATIC)
  add_library(tenfold STATIC)
else()
  add_library(tenfold SHARED)
  tenfold_export(tenfold TENFOLD ${public_symbols})
  # The structs may change with each minor version, so the soname tells when to recompile.
  set_target_properties(tenfold PROPERTIES VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
add_library(tenfold::tenfold ALIAS tenfold)
target_sources(tenfold PRIVATE $<TARGET_OBJECTS:tenfold_objects> ${kernel_objects})
target_include_directories(tenfold INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tenfold INTERFACE cxx_std_20)
target_link_libraries(tenfold PRIVATE Threads::Threads ${CMAKE_DL_LIBS} ${cuda_libraries})

if(TENFOLD_BUILD_CLI OR TENFOLD_BUILD_PYTHON OR TENFOLD_BUILD_PLUGINS OR TENFOLD_BUILD_TESTS)
  include(cmake/fronts.cmake)
endif()
if(TENFOLD_BUILD_MODELS)
  include(cmake/models.cmake)
elseif(TENFOLD_BUILD_CLI OR TENFOLD_BUILD_PLUGINS OR TENFOLD_BUILD_TESTS)
  message(FATAL_ERROR "The command, the plugins and the tests need TENFOLD_BUILD_MODELS")
endif()

if(TENFOLD_BUILD_CLI)
  add_subdirectory(src/cli)
endif()
if(TENFOLD_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(TENFOLD_BUILD_PLUGINS)
  add_subdirectory(plugins)
endif()
if(TENFOLD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

include(cmake/install.cmake)
