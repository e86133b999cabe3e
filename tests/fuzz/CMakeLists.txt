# CTest replays each target's seeds and past findings; `make fuzz` searches for more. A random
# change hardly ever spells a word, so each target has a dictionary of its formats' in words/.

foreach(target tenfold_model_objects tenfold_data_objects)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

file(GLOB streams ${PROJECT_SOURCE_DIR}/src/stream/*.cpp)
set_property(SOURCE ${streams} TARGET_DIRECTORY tenfold_objects
  APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

foreach(format npy stored onnx tflite openvino caffe)
  if(format STREQUAL npy)
    add_executable(fuzz_${format} tensors_fuzzer.cpp)
  elseif(format STREQUAL stored)
    add_executable(fuzz_${format} stored_fuzzer.cpp)
  else()
    add_executable(fuzz_${format} model_fuzzer.cpp)
    target_compile_definitions(fuzz_${format} PRIVATE TENFOLD_FORMAT="${format}")
  endif()
  target_link_libraries(fuzz_${format} PRIVATE tenfold_private)
  target_link_options(fuzz_${format} PRIVATE -fsanitize=fuzzer)
  string(REPLACE onnx models seeds ${format})
  add_test(NAME fuzz_${format} COMMAND fuzz_${format} -runs=0
    -dict=${CMAKE_CURRENT_SOURCE_DIR}/words/${format}.dict ${PROJECT_SOURCE_DIR}/tests/data/${seeds})
endforeach()
