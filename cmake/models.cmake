# All that tenfold::Model needs, above the kernel library.

file(GLOB_RECURSE model_sources CONFIGURE_DEPENDS
  src/data/*.cpp src/formats/*.cpp src/graph/*.cpp src/io/*.cpp src/model/*.cpp src/passes/*.cpp
  src/reference/*.cpp)
add_library(tenfold_model_objects OBJECT ${model_sources})
target_link_libraries(tenfold_model_objects PRIVATE tenfold_settings
  tenfold_flatbuffers tenfold_libzip tenfold_nlohmann_json tenfold_protozero tenfold_pugixml)

# Only these loops gain from the vectoriser.
set_property(SOURCE src/graph/elements.cpp src/graph/ops/formulas.cpp PROPERTY
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
tenfold_optimize_less(tenfold_model_objects 2)
tenfold_group_by_folder(tenfold_model_objects)

target_sources(tenfold PRIVATE $<TARGET_OBJECTS:tenfold_model_objects>)
target_link_libraries(tenfold PRIVATE $<BUILD_INTERFACE:tenfold_libzip> $<BUILD_INTERFACE:tenfold_pugixml>)

add_library(tenfold_models STATIC $<TARGET_OBJECTS:tenfold_model_objects>)
target_link_libraries(tenfold_models PUBLIC tenfold_engine PRIVATE tenfold_libzip tenfold_pugixml)

if(TENFOLD_HAS_LIBZIP)
  set_source_files_properties(src/formats/zip/zip.cpp PROPERTIES
    COMPILE_DEFINITIONS TENFOLD_HAS_LIBZIP)
endif()
