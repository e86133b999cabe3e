# All that tenfold::Model needs, above the kernel library.

function(tenfold_add_layers target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${target} PRIVATE tenfold_settings tenfold_nlohmann_json)
  tenfold_keep_visible(${target})
  tenfold_optimize_less(${target} 2)
  tenfold_group_by_folder(${target})
endfunction()

set(formats caffe npy onnx openvino safetensors tflite)
list(TRANSFORM formats REPLACE "(.+)" "src/formats/\\1/*.cpp")
tenfold_add_layers(tenfold_model_objects ${formats}
  src/graph/*.cpp src/io/*.cpp src/model/*.cpp src/passes/*.cpp src/reference/*.cpp)
target_link_libraries(tenfold_model_objects PRIVATE
  tenfold_flatbuffers tenfold_protozero tenfold_pugixml)
# Only these loops gain from the vectoriser.
set_property(SOURCE src/graph/elements.cpp src/graph/ops/formulas.cpp PROPERTY
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

target_sources(tenfold PRIVATE $<TARGET_OBJECTS:tenfold_model_objects>)
if(pugixml_IS_INSTALLED)
  target_link_libraries(tenfold PRIVATE pugixml::pugixml)
endif()

if(NOT TARGET tenfold_private)
  return()
endif()
include(cmake/optional_parts.cmake)

# The files of tensors, which only the command and Python read.
tenfold_add_layers(tenfold_data_objects src/data/*.cpp src/formats/zip/*.cpp)
target_link_libraries(tenfold_data_objects PRIVATE tenfold_libzip)
if(TENFOLD_HAS_LIBZIP)
  set_source_files_properties(src/formats/zip/zip.cpp PROPERTIES
    COMPILE_DEFINITIONS TENFOLD_HAS_LIBZIP)
endif()

target_sources(tenfold_private PRIVATE
  $<TARGET_OBJECTS:tenfold_model_objects> $<TARGET_OBJECTS:tenfold_data_objects>)
target_link_libraries(tenfold_private PRIVATE tenfold_libzip tenfold_pugixml)
