if(NOT TENFOLD_ONNXRUNTIME_INCLUDE)
  return()
endif()

add_library(tenfold_onnxruntime MODULE import.cpp provider.cpp registry.cpp)
tenfold_group_by_folder(tenfold_onnxruntime)
tenfold_optimize_less(tenfold_onnxruntime 2)
target_include_directories(tenfold_onnxruntime SYSTEM PRIVATE ${TENFOLD_ONNXRUNTIME_INCLUDE})
target_link_libraries(tenfold_onnxruntime PRIVATE tenfold_plugin tenfold_protozero)
tenfold_export(tenfold_onnxruntime "" CreateEpFactories ReleaseEpFactory tenfold_*)

install(TARGETS tenfold_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT plugin)
tenfold_add_to_wheel(tenfold_onnxruntime)
