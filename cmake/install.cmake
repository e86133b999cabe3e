# The component "library": headers, the library, a CMake package and a pkg-config file.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenfold)

install(TARGETS tenfold EXPORT tenfold COMPONENT library)
install(DIRECTORY include/tenfold TYPE INCLUDE COMPONENT library)
install(EXPORT tenfold FILE tenfold-targets.cmake NAMESPACE tenfold:: DESTINATION ${package_dir}
  COMPONENT library)

# A program that links the static library must also link what that needs.
set(needed_packages "")
set(needed_flags "")
if(TENFOLD_STATIC)
  set(needed_packages Threads)
  set(libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER libraries INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
  list(APPEND libraries pthread ${CMAKE_DL_LIBS})
  if(pugixml_IS_INSTALLED)
    list(APPEND needed_packages pugixml)
    list(APPEND libraries pugixml)
  endif()
  if(TENFOLD_CUDA)
    list(APPEND needed_packages CUDAToolkit)
    list(APPEND libraries cudart_static rt)
  endif()
  list(TRANSFORM libraries PREPEND " -l")
  list(JOIN libraries "" needed_flags)
endif()
configure_file(cmake/tenfold-config.cmake.in tenfold-config.cmake @ONLY)
write_basic_package_version_file(tenfold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tenfold-config.cmake
  ${PROJECT_BINARY_DIR}/tenfold-config-version.cmake DESTINATION ${package_dir} COMPONENT library)

# Paths are relative to the file itself, so the installed tree can be moved.
file(RELATIVE_PATH pkgconfig_to_headers
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tenfold.pc.in tenfold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT library)
