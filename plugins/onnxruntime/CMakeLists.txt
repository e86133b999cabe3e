if(NOT TENFOLD_ONNXRUNTIME_INCLUDE)
  return()
endif()

add_library(tenfold_onnxruntime MODULE import.cpp provider.cpp registry.cpp)
tenfold_group_by_folder(tenfold_onnxruntime)
tenfold_optimize_less(tenfold_onnxruntime 2)
target_include_directories(tenfold_onnxruntime SYSTEM PRIVATE ${TENFOLD_ONNXRUNTIME_INCLUDE})
target_link_libraries(tenfold_onnxruntime PRIVATE tenfold_plugin tenfold_protozero tenfold_exports)
# A thread's scratch is freed when the thread ends, which may be after the library is unregistered.
target_link_options(tenfold_onnxruntime PRIVATE LINKER:-z,nodelete)

install(TARGETS tenfold_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT plugin)
if(TARGET _core)
  add_dependencies(_core tenfold_onnxruntime)
  install(TARGETS tenfold_onnxruntime DESTINATION tenfold COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
