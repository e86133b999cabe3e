# The dependencies that Tenfold can do without. One that is neither installed nor to be downloaded is
# left out with a warning, and `tenfold info` then says how to get it.

include(ExternalProject)

# Defines the target tenfold_libzip, and sets TENFOLD_HAS_LIBZIP unless libzip was left out.
function(tenfold_find_libzip)
  add_library(tenfold_libzip INTERFACE)
  tenfold_check_download_option(libzip)
  find_path(libzip_INCLUDE_DIR zip.h)
  find_library(libzip_LIBRARY zip)
  if(may_use_installed AND libzip_INCLUDE_DIR AND libzip_LIBRARY)
    target_include_directories(tenfold_libzip SYSTEM INTERFACE ${libzip_INCLUDE_DIR})
    target_link_libraries(tenfold_libzip INTERFACE ${libzip_LIBRARY})
    set(TENFOLD_HAS_LIBZIP TRUE PARENT_SCOPE)
    return()
  endif()

  tenfold_download_release(libzip
    https://github.com/nih-at/libzip/releases/download/v1.11.4/libzip-1.11.4.tar.xz
    8a247f57d1e3e6f6d11413b12a6f28a9d388de110adc0ec608d893180ed7097b)
  set(libzip_source ${release})
  tenfold_check_download_option(zlib)
  find_package(ZLIB QUIET)
  if(NOT failure AND NOT (may_use_installed AND ZLIB_FOUND))
    tenfold_download_release(zlib
      https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
      9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23)
    set(zlib_source ${release})
  endif()
  if(failure)
    message(WARNING "Tenfold will read no .npz files: libzip is not installed, and ${failure}")
    return()
  endif()

  if(zlib_source)
    set(sources adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
    list(TRANSFORM sources PREPEND ${zlib_source}/)
    add_library(tenfold_zlib STATIC EXCLUDE_FROM_ALL ${sources})
    set(ZLIB_INCLUDE_DIRS ${zlib_source})
    set(ZLIB_LIBRARIES $<TARGET_FILE:tenfold_zlib>)
    add_dependencies(tenfold_libzip tenfold_zlib)
  endif()
  # An .npz file is stored or deflated, and never encrypted.
  set(options ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_BZIP2 ENABLE_LZMA
    ENABLE_ZSTD BUILD_TOOLS BUILD_REGRESS BUILD_OSSFUZZ BUILD_EXAMPLES BUILD_DOC BUILD_SHARED_LIBS)
  list(TRANSFORM options REPLACE "(.+)" "-D\\1=OFF")
  set(prefix ${PROJECT_BINARY_DIR}/libzip)
  ExternalProject_Add(tenfold_build_libzip SOURCE_DIR ${libzip_source} PREFIX ${prefix}
    BUILD_BYPRODUCTS ${prefix}/lib/libzip.a EXCLUDE_FROM_ALL TRUE
    LOG_CONFIGURE TRUE LOG_BUILD TRUE LOG_INSTALL TRUE LOG_OUTPUT_ON_FAILURE TRUE
    CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON
      -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
      -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} -DCMAKE_INSTALL_PREFIX=${prefix}
      -DCMAKE_INSTALL_LIBDIR=lib -DZLIB_INCLUDE_DIR=${ZLIB_INCLUDE_DIRS}
      -DZLIB_LIBRARY=${ZLIB_LIBRARIES} ${options})
  add_dependencies(tenfold_libzip tenfold_build_libzip)
  target_include_directories(tenfold_libzip SYSTEM INTERFACE ${prefix}/include)
  target_link_libraries(tenfold_libzip INTERFACE ${prefix}/lib/libzip.a ${ZLIB_LIBRARIES})
  set(TENFOLD_HAS_LIBZIP TRUE PARENT_SCOPE)
endfunction()

# Sets TENFOLD_ONNXRUNTIME_INCLUDE to the folder of the runtime's C headers, unless they were left
# out. Nothing of the runtime is linked.
function(tenfold_find_onnxruntime)
  tenfold_check_download_option(onnxruntime)
  find_path(TENFOLD_ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h
    HINTS ${TENFOLD_ONNXRUNTIME_ROOT}/include
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  if(may_use_installed AND TENFOLD_ONNXRUNTIME_HEADERS)
    set(TENFOLD_ONNXRUNTIME_INCLUDE ${TENFOLD_ONNXRUNTIME_HEADERS} PARENT_SCOPE)
    file(GLOB notices ${TENFOLD_ONNXRUNTIME_ROOT}/LICENSE*)
    tenfold_carry_notices(onnxruntime ${notices})
    return()
  elseif(may_use_installed AND NOT SKBUILD)
    message(STATUS "The ONNX Runtime plugin is not built: set TENFOLD_DOWNLOAD=onnxruntime, or "
      "TENFOLD_ONNXRUNTIME_ROOT to a copy of ONNX Runtime 1.24 or later")
    return()
  endif()

  # Three files are fetched, since the runtime's archive has hundreds of megabytes.
  set(tree https://raw.githubusercontent.com/microsoft/onnxruntime/v1.24.2)
  set(session include/onnxruntime/core/session)
  set(files ${session}/onnxruntime_c_api.h ${session}/onnxruntime_ep_c_api.h LICENSE)
  set(hashes
    9ed0d7054a4e74249467365b25b415d36f51a44a6349e2a994a1812e4723d1e2
    e94ac3490697bdb107844fa9d403952ee7136134132a057eae5c1207b57ce352
    2f07c72751aed99790b8a4869cf2311df85a860b22ded05fa22803587a48922c)
  foreach(file hash IN ZIP_LISTS files hashes)
    cmake_path(GET file FILENAME name)
    tenfold_download(onnxruntime/${name} ${tree}/${file} ${hash})
    if(failure)
      message(WARNING "Tenfold will have no ONNX Runtime plugin, since ${failure}")
      return()
    endif()
  endforeach()
  set(folder ${PROJECT_BINARY_DIR}/downloads/onnxruntime)
  tenfold_carry_notices(onnxruntime ${folder}/LICENSE)
  set(TENFOLD_ONNXRUNTIME_INCLUDE ${folder} PARENT_SCOPE)
endfunction()

tenfold_find_libzip()
if(TENFOLD_BUILD_PLUGINS)
  tenfold_find_onnxruntime()
endif()
