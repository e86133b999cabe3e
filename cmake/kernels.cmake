# Compiles src/cpu/kernels once for each instruction set. On x86 no -m flag is passed: pragmas
# confine each set to the kernels, and src/cpu/instruction_sets.cpp picks one at run time.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(every_instruction_set neon)
else()
  set(every_instruction_set baseline avx2 avx512)
endif()
set(TENFOLD_INSTRUCTION_SETS all CACHE STRING
  "The instruction sets to compile kernels for; or all; or native, for this machine's best")

set(instruction_sets ${TENFOLD_INSTRUCTION_SETS})
if(instruction_sets STREQUAL "all" OR (instruction_sets STREQUAL "native"
    AND every_instruction_set STREQUAL "neon"))
  set(instruction_sets ${every_instruction_set})
elseif(instruction_sets STREQUAL "native")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -xc++ /dev/null
    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
  # Every CPU with one of these features has the rest of its set.
  if(macros MATCHES "__AVX512BW__")
    set(instruction_sets avx512)
  elseif(macros MATCHES "__AVX2__" AND macros MATCHES "__AES__")
    set(instruction_sets avx2)
  else()
    set(instruction_sets baseline)
  endif()
endif()

set(highway_target_baseline HWY_SSSE3)
set(highway_target_avx2 HWY_AVX2)
set(highway_target_avx512 HWY_AVX3)
set(highway_target_neon HWY_NEON)

# The sources of a group are compiled as one, so that they read Highway once and share their loops.
set(kernel_sources)
macro(tenfold_kernel_group group)
  foreach(name ${ARGN})
    list(APPEND kernel_sources src/cpu/kernels/${name}.cpp)
    set_property(SOURCE src/cpu/kernels/${name}.cpp PROPERTY UNITY_GROUP ${group})
  endforeach()
endmacro()
tenfold_kernel_group(float_sums certified_sum float_sum pair_sum product)
tenfold_kernel_group(exact_sum condense exact_sum)
tenfold_kernel_group(integers checked_integers count integer_sum truth wide_sum)
tenfold_kernel_group(comparisons arg bounds extreme)
tenfold_kernel_group(moments moments moments_and_bounds shapes streams wide_moments)
tenfold_kernel_group(folds folds labels)
tenfold_kernel_group(folds_of_totals folds_of_totals)
tenfold_kernel_group(exact_folds exact_folds)
tenfold_kernel_group(co_moments co_moments)
tenfold_kernel_group(decays decays slopes)
tenfold_kernel_group(selection bins keys networks partitions)
tenfold_kernel_group(transfers convert movers one_element_sets table)
tenfold_kernel_group(long_chains apply counted_sum logsumexp)

set(kernel_objects)
foreach(set IN LISTS instruction_sets)
  if(NOT set IN_LIST every_instruction_set)
    message(FATAL_ERROR "'${set}' is not one of the instruction sets ${every_instruction_set}")
  endif()
  add_library(tenfold_kernels_${set} OBJECT ${kernel_sources})
  set_target_properties(tenfold_kernels_${set} PROPERTIES
    UNITY_BUILD ${TENFOLD_BUILD_BY_FOLDER} UNITY_BUILD_MODE GROUP)
  target_link_libraries(tenfold_kernels_${set} PRIVATE tenfold_settings tenfold_hwy)
  # Without optimisation the kernels are about 70 times slower, which helps nobody to debug.
  target_compile_options(tenfold_kernels_${set} PRIVATE $<$<CONFIG:Debug>:-O2>
    ${options_for_tiny_calls})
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

if(TARGET tenfold_kernels_neon AND NOT APPLE)
  # Highway's pragma names this extension, which GCC does not pass on to implicit constructors. No
  # kernel uses its instructions, so a CPU without it still runs them.
  target_compile_options(tenfold_kernels_neon PRIVATE -march=armv8-a+crypto -Wno-psabi)
endif()
