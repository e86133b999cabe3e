# Compiles src/cpu/kernels once for each instruction set. On x86 no -m flag is passed: pragmas
# confine each set to the kernels, and src/cpu/instruction_sets.cpp picks one at run time.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(every_instruction_set neon)
else()
  set(every_instruction_set baseline avx2 avx512)
endif()
set(TENFOLD_INSTRUCTION_SETS "${every_instruction_set}" CACHE STRING
  "The instruction sets to compile kernels for")

set(highway_target_baseline HWY_SSSE3)
set(highway_target_avx2 HWY_AVX2)
set(highway_target_avx512 HWY_AVX3)
set(highway_target_neon HWY_NEON)

set(kernel_sources
  apply arg bounds certified_sum convert count counted_sum extreme float_sum folds
  folds_of_totals integer_sum keys labels logsumexp moments moments_and_bounds movers networks
  one_element_sets pair_sum partitions product streams table truth wide_moments wide_sum)
list(TRANSFORM kernel_sources REPLACE "(.+)" "src/cpu/kernels/\\1.cpp")

set(kernel_objects)
foreach(set IN LISTS TENFOLD_INSTRUCTION_SETS)
  if(NOT set IN_LIST every_instruction_set)
    message(FATAL_ERROR "'${set}' is not one of the instruction sets ${every_instruction_set}")
  endif()
  add_library(tenfold_kernels_${set} OBJECT ${kernel_sources})
  target_link_libraries(tenfold_kernels_${set} PRIVATE tenfold_settings tenfold_hwy)
  target_compile_definitions(tenfold_kernels_${set} PRIVATE
    TENFOLD_TARGET=${set} HWY_BASELINE_TARGETS=${highway_target_${set}} HWY_COMPILE_ONLY_STATIC
    HWY_IS_DEBUG_BUILD=0 TENFOLD_LANES_HEADER="cpu/simd/lanes.hpp")
  list(APPEND kernel_objects $<TARGET_OBJECTS:tenfold_kernels_${set}>)
  set_property(SOURCE src/cpu/instruction_sets.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS TENFOLD_WITH_${set})
endforeach()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Interleaves independent chains, which the CPU cannot look far enough ahead to do by itself.
  set_property(SOURCE src/cpu/kernels/apply.cpp src/cpu/kernels/counted_sum.cpp
    src/cpu/kernels/logsumexp.cpp  PROPERTY
    COMPILE_OPTIONS -fschedule-insns -fsched-pressure)
endif()

if(TARGET tenfold_kernels_neon)
  # Highway's pragma names this extension, which GCC does not pass on to implicit constructors. No
  # kernel uses its instructions, so a CPU without it still runs them.
  target_compile_options(tenfold_kernels_neon PRIVATE -march=armv8-a+crypto -Wno-psabi)
endif()
