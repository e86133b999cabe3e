# All that tenfold::Model needs, above the kernel library.

file(GLOB_RECURSE model_sources CONFIGURE_DEPENDS
  src/data/*.cpp src/formats/*.cpp src/graph/*.cpp src/io/*.cpp src/model/*.cpp src/passes/*.cpp
  src/reference/*.cpp)
add_library(tenfold_model_objects OBJECT ${model_sources})
target_link_libraries(tenfold_model_objects PRIVATE
  tenfold_settings tenfold_flatbuffers tenfold_nlohmann_json tenfold_protozero tenfold_pugixml)

# Only these loops gain from the vectoriser; the rest builds in far less time without it.
set(loop_sources ${model_sources})
list(FILTER loop_sources INCLUDE REGEX "src/graph/(elements|ops/formulas)\\.cpp$")
list(REMOVE_ITEM model_sources ${loop_sources})
# A source with options of its own is not grouped with others.
if(NOT TENFOLD_BUILD_BY_FOLDER)
  set_property(SOURCE ${model_sources} PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
endif()
tenfold_group_by_folder(tenfold_model_objects)

target_sources(tenfold PRIVATE $<TARGET_OBJECTS:tenfold_model_objects>)
target_link_libraries(tenfold PRIVATE $<BUILD_INTERFACE:tenfold_pugixml>)

add_library(tenfold_models STATIC $<TARGET_OBJECTS:tenfold_model_objects>)
target_link_libraries(tenfold_models PUBLIC tenfold_engine PRIVATE tenfold_pugixml)

# Without it, .npz is refused, and `tenfold info` says how to get it.
find_path(libzip_INCLUDE_DIR zip.h)
find_library(libzip_LIBRARY zip)
if(libzip_INCLUDE_DIR AND libzip_LIBRARY)
  set_source_files_properties(src/formats/zip/zip.cpp PROPERTIES
    COMPILE_DEFINITIONS TENFOLD_HAS_LIBZIP)
  target_include_directories(tenfold_model_objects SYSTEM PRIVATE ${libzip_INCLUDE_DIR})
  target_link_libraries(tenfold PRIVATE ${libzip_LIBRARY})
  target_link_libraries(tenfold_models PRIVATE ${libzip_LIBRARY})
endif()
