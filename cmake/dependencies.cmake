# The libraries that Tenfold cannot do without.

find_package(Threads REQUIRED)

tenfold_require(hwy TARGET hwy::hwy VERSION 1.0.3 DEBIAN libhwy-dev INCLUDE .
  URL https://github.com/google/highway/archive/refs/tags/1.3.0.tar.gz
  SHA256 07b3c1ba2c1096878a85a31a5b9b3757427af963b1141ca904db2f9f4afe0bc2)

tenfold_require(fmt TARGET fmt::fmt-header-only VERSION 9.1 DEBIAN libfmt-dev INCLUDE include
  URL https://github.com/fmtlib/fmt/archive/10.2.1.tar.gz
  SHA256 1250e4cc58bf06ee631567523f48848dc4596133e163f02615c97f78bab6c811)
target_compile_definitions(tenfold_fmt INTERFACE FMT_HEADER_ONLY)

if(TENFOLD_BUILD_MODELS)
  tenfold_require(protozero HEADER protozero/pbf_reader.hpp VERSION 1.7 DEBIAN libprotozero-dev
    INCLUDE include URL https://github.com/mapbox/protozero/archive/refs/tags/v1.8.1.tar.gz
    SHA256 6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25)
  tenfold_require(nlohmann_json TARGET nlohmann_json::nlohmann_json VERSION 3.10
    DEBIAN nlohmann-json3-dev INCLUDE include
    URL https://github.com/nlohmann/json/archive/v3.11.3.tar.gz
    SHA256 0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406)
  tenfold_require(flatbuffers HEADER flatbuffers/flatbuffers.h VERSION 2.0.8
    DEBIAN libflatbuffers-dev INCLUDE include
    URL https://github.com/google/flatbuffers/archive/v24.3.25.tar.gz
    SHA256 4157c5cacdb59737c5d627e47ac26b140e9ee28b1102f812b36068aab728c1ed)
  tenfold_require(pugixml TARGET pugixml::pugixml VERSION 1.11 DEBIAN libpugixml-dev INCLUDE src
    URL https://github.com/zeux/pugixml/archive/v1.14.tar.gz
    SHA256 610f98375424b5614754a6f34a491adbddaaec074e9044577d965160ec103d2e)
  # Installed copies lack the source that makes it header-only.
  if(pugixml_IS_INSTALLED)
    target_link_libraries(tenfold_pugixml INTERFACE pugixml::pugixml)
  else()
    target_compile_definitions(tenfold_pugixml INTERFACE PUGIXML_HEADER_ONLY)
  endif()
endif()

if(TENFOLD_BUILD_CLI)
  tenfold_require(CLI11 TARGET CLI11::CLI11 VERSION 2.1 DEBIAN libcli11-dev INCLUDE include
    URL https://github.com/CLIUtils/CLI11/archive/v2.4.2.tar.gz
    SHA256 f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
endif()
