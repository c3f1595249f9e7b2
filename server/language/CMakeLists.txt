malkus_library(language PUBLIC malkus_system malkus_proto malkus_base absl::cord absl::cleanup
               PRIVATE absl::str_format malkus_tables PkgConfig::libyaml)

# The gallery: each examples/NAME.yaml becomes an entry of the table in builtins.cc.
file(GLOB gallery CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/*.yaml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${gallery})
set(entries "")
foreach(example IN LISTS gallery)
  get_filename_component(name "${example}" NAME_WE)
  file(READ "${example}" source)
  string(APPEND entries "{\"${name}\", R\"yaml(${source})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT gallery.inc CONTENT "@entries@" @ONLY)
target_include_directories(malkus_language PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
