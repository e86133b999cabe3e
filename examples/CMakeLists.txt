# A project of its own, built against an installed Tenfold or, if TENFOLD_SOURCE names a checkout,
# with that as a part of it.
cmake_minimum_required(VERSION 3.22)
project(tenfold_examples LANGUAGES C CXX)

if(TENFOLD_SOURCE)
  include(FetchContent)
  FetchContent_Declare(tenfold SOURCE_DIR ${TENFOLD_SOURCE})
  FetchContent_MakeAvailable(tenfold)
else()
  find_package(tenfold REQUIRED)
endif()

add_executable(row_norms row_norms.c)
target_link_libraries(row_norms PRIVATE tenfold::tenfold)

add_executable(centroid centroid.cpp)
target_link_libraries(centroid PRIVATE tenfold::tenfold)

add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE tenfold::tenfold)

find_package(Threads REQUIRED)
add_executable(recipes recipes.cpp)
target_link_libraries(recipes PRIVATE tenfold::tenfold Threads::Threads)
