# What the runtimes share: one matcher, and one set of recipes.
add_library(tenfold_plugin STATIC EXCLUDE_FROM_ALL
  shared/assumption.cpp shared/conventions.cpp shared/kernel.cpp shared/lines.cpp
  shared/partition.cpp shared/recipe.cpp)
tenfold_group_by_folder(tenfold_plugin)
tenfold_optimize_less(tenfold_plugin 2)
target_include_directories(tenfold_plugin PUBLIC .)
target_link_libraries(tenfold_plugin PUBLIC tenfold_private PRIVATE tenfold_nlohmann_json)

add_subdirectory(onnxruntime)
add_subdirectory(openvino)
