# The library that the extension, the command and the plugins link, with the inner layers visible.

# In a wheel, the fronts share one copy of it. Otherwise each is one file that needs no other.
if(SKBUILD)
  add_library(tenfold_private SHARED)
  tenfold_export(tenfold_private TENFOLD_PRIVATE ${every_symbol})
  install(TARGETS tenfold_private DESTINATION tenfold COMPONENT wheel EXCLUDE_FROM_ALL)
else()
  add_library(tenfold_private STATIC EXCLUDE_FROM_ALL)
endif()
target_sources(tenfold_private PRIVATE $<TARGET_OBJECTS:tenfold_objects> ${kernel_objects})
target_link_libraries(tenfold_private PUBLIC tenfold_settings PRIVATE ${cuda_libraries})

# Builds a front with the wheel, and puts it into the package, beside the library that it needs.
add_custom_target(tenfold_wheel)
function(tenfold_add_to_wheel target)
  if(SKBUILD)
    add_dependencies(tenfold_wheel ${target})
    set_property(TARGET ${target} PROPERTY INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
    # A RUNPATH would hide the interpreter's own path, where conda keeps the C++ library that its
    # other packages need.
    target_link_options(${target} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)
    install(TARGETS ${target} DESTINATION tenfold COMPONENT wheel EXCLUDE_FROM_ALL)
  endif()
endfunction()
