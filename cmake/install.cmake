# The component "library": headers, the shared library, a CMake package and a pkg-config file.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenfold)

install(TARGETS tenfold EXPORT tenfold LIBRARY COMPONENT library)
install(DIRECTORY include/tenfold TYPE INCLUDE COMPONENT library)
install(EXPORT tenfold FILE tenfold-config.cmake NAMESPACE tenfold:: DESTINATION ${package_dir}
  COMPONENT library)
write_basic_package_version_file(tenfold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tenfold-config-version.cmake DESTINATION ${package_dir}
  COMPONENT library)

# Paths are relative to the file itself, so the installed tree can be moved.
file(RELATIVE_PATH pkgconfig_to_headers
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tenfold.pc.in tenfold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT library)
