# The bridge knows nothing of OpenVINO's headers, so one build serves every release. The extension
# is small, and is compiled for the release at hand: here if CMake finds one, or by Python.
add_library(tenfold_openvino_bridge SHARED
  import.cpp last_index.cpp pays.cpp program.cpp stored.cpp)
tenfold_group_by_folder(tenfold_openvino_bridge)
tenfold_optimize_less(tenfold_openvino_bridge 2)
target_link_libraries(tenfold_openvino_bridge PRIVATE
  tenfold_plugin tenfold_nlohmann_json tenfold_pugixml)
tenfold_export(tenfold_openvino_bridge "" tenfold_* ${every_symbol})

tenfold_add_to_wheel(tenfold_openvino_bridge)
if(SKBUILD)
  install(DIRECTORY extension/ DESTINATION tenfold/_openvino_extension COMPONENT wheel
    EXCLUDE_FROM_ALL)
endif()

find_package(OpenVINO QUIET COMPONENTS Runtime Threading)
if(NOT OpenVINO_FOUND)
  return()
endif()
add_library(tenfold_openvino SHARED extension/op.cpp extension/substitute.cpp)
target_link_libraries(tenfold_openvino
  PUBLIC openvino::runtime PRIVATE openvino::threading tenfold_openvino_bridge)
set_target_properties(tenfold_openvino PROPERTIES
  CXX_VISIBILITY_PRESET default INSTALL_RPATH $ORIGIN)
install(TARGETS tenfold_openvino tenfold_openvino_bridge DESTINATION ${CMAKE_INSTALL_LIBDIR}
  COMPONENT plugin)
install(FILES extension/substitute.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tenfold/openvino
  COMPONENT plugin)
