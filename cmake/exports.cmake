# What each shared library exports. The engine is compiled once, with every symbol visible, so each
# library that holds it chooses its own when it is linked.

# Its own calls stay direct, and may be inlined.
function(tenfold_keep_visible target)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
  if(NOT APPLE)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
  endif()
endfunction()

# The arguments are patterns of mangled names. On Linux they get the version `version`, which keeps
# two copies of the engine in one process apart. macOS binds each symbol to its library anyway.
function(tenfold_export target version)
  set(file ${PROJECT_BINARY_DIR}/exports/${target})
  if(APPLE)
    list(JOIN ARGN "\n_" patterns)
    file(CONFIGURE OUTPUT ${file} CONTENT "_${patterns}\n")
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${file})
  else()
    file(CONFIGURE OUTPUT ${file} CONTENT "${version} { global: ${ARGN}; local: *; };\n")
    # The pool's threads never end, and a thread's scratch is freed only when it does. So the code
    # must stay loaded. macOS never unloads a library that has thread-local variables.
    target_link_options(${target} PRIVATE LINKER:--version-script=${file}
      LINKER:--exclude-libs,ALL LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${file})
endfunction()

# The functions and variables of the namespace tenfold, and its classes' methods and type
# information.
set(every_symbol _ZN7tenfold* _ZNK7tenfold* _ZT[ISV]N7tenfold*)

# The same for only the names that the public headers mark with TENFOLD_API.
set(public_symbols tenfold_*)
file(GLOB headers CONFIGURE_DEPENDS include/tenfold/*.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "class TENFOLD_API [A-Za-z]+|TENFOLD_API [^(;{]*[ *&\n][a-z0-9_]+\\(" marked
    "${text}")
  foreach(declaration IN LISTS marked)
    string(REGEX MATCH "([A-Za-z0-9_]+)\\(?$" name "${declaration}")
    string(LENGTH ${CMAKE_MATCH_1} length)
    set(name 7tenfold${length}${CMAKE_MATCH_1})
    if(declaration MATCHES "^class")
      list(APPEND public_symbols _ZN${name}* _ZNK${name}* _ZT[ISV]N${name}E)
    else()
      # B begins the tag of a function that returns a std::string.
      list(APPEND public_symbols _ZN${name}[BE]*)
    endif()
  endforeach()
endforeach()
list(REMOVE_DUPLICATES public_symbols)
