find_package(GTest REQUIRED)

add_library(tenfold_test_support STATIC support/bounds.cpp support/hard_sums.cpp
  support/random_case.cpp support/tensor.cpp
  ../src/reference/reference.cpp)
target_include_directories(tenfold_test_support PUBLIC .)
target_link_libraries(tenfold_test_support PUBLIC tenfold_engine GTest::gtest_main)

function(tenfold_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tenfold_test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
endfunction()

tenfold_test(interface_tests api/c_api_test.cpp api/plan_test.cpp api/reduce_test.cpp
  algebra/long_total_test.cpp core/real_test.cpp cpu/instruction_sets_test.cpp
  plan/schedule_test.cpp)
target_link_libraries(interface_tests PRIVATE tenfold_hwy)
tenfold_test(accuracy_tests cpu/axes/corner_test.cpp cpu/axes/property_test.cpp)
tenfold_test(statistics_tests cpu/normalize/normalize_test.cpp cpu/axes/statistics_test.cpp
  cpu/float8_test.cpp stream/accumulator_test.cpp)
tenfold_test(bits_tests cpu/exact/rounding_test.cpp cpu/stored_hashes_test.cpp)
tenfold_test(order_tests api/order_test.cpp cpu/select/select_test.cpp)
tenfold_test(domain_tests api/backward_test.cpp api/domains_test.cpp cpu/domains/domain_test.cpp)
tenfold_test(thread_tests cpu/axes/same_bits_test.cpp cpu/threads/thread_test.cpp)
tenfold_test(cuda_walk_tests cuda/architectures_test.cpp cuda/walk_test.cpp)
# On its own, since it replaces operator new.
tenfold_test(memory_tests cpu/axes/memory_test.cpp)

add_test(NAME installed_library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/api/installed_library.sh
  ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/examples)

# The test's own time is in the engine, so it is built for a short build.
foreach(target interface_tests accuracy_tests statistics_tests thread_tests memory_tests)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
# The oracle is not what a sanitizer is there to watch, and would take most of its time.
target_compile_options(tenfold_test_support PRIVATE -O2 -fno-sanitize=all)
foreach(target bits_tests order_tests domain_tests cuda_walk_tests)
  target_compile_options(${target} PRIVATE -O1)
endforeach()

# It needs a GPU, so `make gpu-check` runs it, and CTest does not.
if(TENFOLD_CUDA)
  add_executable(gpu_tests gpu/device_test.cpp)
  target_link_libraries(gpu_tests PRIVATE tenfold_test_support)
  # It defines CUDA's functions itself, so it needs only the headers, and no GPU.
  tenfold_test(cuda_runtime_tests cuda/runtime_test.cpp ../src/cuda/runtime.cpp)
  target_compile_definitions(cuda_runtime_tests PRIVATE TENFOLD_CUDA_ARCHITECTURES="80-real 90")
endif()

if(TENFOLD_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
