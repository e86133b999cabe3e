file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tenfold_cli ${sources})
tenfold_group_by_folder(tenfold_cli)
tenfold_optimize_less(tenfold_cli 1)
target_link_libraries(tenfold_cli PRIVATE tenfold_private tenfold_CLI11)
target_compile_definitions(tenfold_cli PRIVATE
  TENFOLD_HAS_ONNXRUNTIME_PLUGIN=$<BOOL:${TENFOLD_ONNXRUNTIME_INCLUDE}>)
set_target_properties(tenfold_cli PROPERTIES
  OUTPUT_NAME tenfold RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

install(TARGETS tenfold_cli COMPONENT cli)
tenfold_add_to_wheel(tenfold_cli)
if(SKBUILD)
  install(PROGRAMS ${PROJECT_SOURCE_DIR}/python/launcher.py RENAME tenfold
    DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
