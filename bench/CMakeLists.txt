# The plain read that the Python benchmarks load as their ceiling.
add_library(tenfold_read_ceiling MODULE harness/read_ceiling.cpp)
target_link_libraries(tenfold_read_ceiling PRIVATE tenfold_engine)
set_target_properties(tenfold_read_ceiling PROPERTIES PREFIX "" OUTPUT_NAME read_ceiling)

find_package(benchmark REQUIRED)
add_executable(kernel_bench axes/kernel_bench.cpp harness/read_ceiling.cpp)
target_link_libraries(kernel_bench PRIVATE tenfold_engine benchmark::benchmark)

if(TENFOLD_CUDA)
  add_library(gpu_ceiling MODULE gpu/gpu_ceiling.cu)
  set_target_properties(gpu_ceiling PROPERTIES PREFIX "")
endif()
