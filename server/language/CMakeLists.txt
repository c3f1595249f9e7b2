pkg_check_modules(udunits REQUIRED IMPORTED_TARGET udunits)
malkus_library(language PUBLIC malkus_system malkus_proto malkus_base absl::cord absl::cleanup
               PRIVATE absl::str_format malkus_mpc malkus_sbml malkus_tables PkgConfig::libyaml PkgConfig::udunits)

# Each FOLDER/NAME.yaml becomes an entry of a table in builtins.cc.
function(malkus_embed_models folder prefix output)
  file(GLOB models CONFIGURE_DEPENDS "${folder}/*.yaml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${models})
  set(entries "")
  foreach(model IN LISTS models)
    get_filename_component(name "${model}" NAME_WE)
    file(READ "${model}" source)
    string(APPEND entries "{\"${prefix}${name}\", R\"yaml(${source})yaml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@entries@" @ONLY)
endfunction()
malkus_embed_models("${PROJECT_SOURCE_DIR}/examples" "" gallery.inc)
malkus_embed_models("${CMAKE_CURRENT_SOURCE_DIR}/std" "std." blocks.inc)
target_include_directories(malkus_language PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# So that a change to a model compiles only this file again.
set_source_files_properties(read/builtins.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
