add_executable(tenfold_cli average_command.cpp chosen_tensor.cpp describe_command.cpp fold_command.cpp
  given_mean_command.cpp main.cpp model_commands.cpp operands.cpp output.cpp output_names.cpp print.cpp
  progress.cpp reduce_command.cpp reduce_options.cpp select_command.cpp shards.cpp)
target_link_libraries(tenfold_cli PRIVATE tenfold_models tenfold_CLI11)
set_property(SOURCE main.cpp PROPERTY
  COMPILE_DEFINITIONS TENFOLD_HAS_ONNXRUNTIME_PLUGIN=$<BOOL:${TENFOLD_ONNXRUNTIME_INCLUDE}>)
set_target_properties(tenfold_cli PROPERTIES
  OUTPUT_NAME tenfold RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

install(TARGETS tenfold_cli COMPONENT cli)
if(SKBUILD)
  install(TARGETS tenfold_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
