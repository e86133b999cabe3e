# The CUDA runtime and kernels, or the stand-in that says they are missing. The rest of src/cuda is
# plain C++, and is always built.

if(NOT TENFOLD_CUDA)
  add_library(tenfold_cuda OBJECT src/cuda/absent.cpp)
else()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
  # CMake before 3.25.2 does not know CUDA's C++20 dialect, so nvcc is told directly.
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  set(CMAKE_CUDA_STANDARD_DEFAULT "")
  string(APPEND CMAKE_CUDA_FLAGS
    " -std=c++20 --expt-relaxed-constexpr --fmad=false --threads 2 -Xptxas --warn-on-spills")
  # The static runtime loads the driver only when it is first needed.
  set(cuda_libraries CUDA::cudart_static)
  add_library(tenfold_cuda OBJECT src/cuda/kernels.cu src/cuda/runtime.cpp)
  target_link_libraries(tenfold_cuda PRIVATE ${cuda_libraries})
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " built_for)
  set_property(SOURCE src/cuda/runtime.cpp PROPERTY
    COMPILE_DEFINITIONS TENFOLD_CUDA_ARCHITECTURES="${built_for}")
endif()
target_link_libraries(tenfold_cuda PRIVATE tenfold_settings)
tenfold_keep_visible(tenfold_cuda)
list(APPEND kernel_objects $<TARGET_OBJECTS:tenfold_cuda>)
