# Only the runtime's C headers are used; nothing of it is linked.
find_path(TENFOLD_ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h
  HINTS ${TENFOLD_ONNXRUNTIME_ROOT}/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT TENFOLD_ONNXRUNTIME_HEADERS)
  message(STATUS "The ONNX Runtime plugin is not built: set TENFOLD_ONNXRUNTIME_ROOT to a copy of "
    "ONNX Runtime 1.24 or later")
  return()
endif()

add_library(tenfold_onnxruntime MODULE import.cpp provider.cpp registry.cpp)
target_include_directories(tenfold_onnxruntime SYSTEM PRIVATE ${TENFOLD_ONNXRUNTIME_HEADERS})
target_link_libraries(tenfold_onnxruntime PRIVATE tenfold_plugin tenfold_protozero tenfold_exports)
# A thread's scratch is freed when the thread ends, which may be after the library is unregistered.
target_link_options(tenfold_onnxruntime PRIVATE LINKER:-z,nodelete)

install(TARGETS tenfold_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT plugin)
if(TARGET _core)
  add_dependencies(_core tenfold_onnxruntime)
  install(TARGETS tenfold_onnxruntime DESTINATION tenfold COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
