find_package(ICU REQUIRED COMPONENTS uc)
malkus_library(export PUBLIC malkus_language
                      PRIVATE malkus_archive malkus_convert malkus_tables malkus_solve malkus_mpc
                              ICU::uc PkgConfig::libyaml)

# The fixed parts of exported code become constants in FOLDER_templates.inc: kModelH for model.h.
foreach(folder c fmu)
  file(GLOB templates CONFIGURE_DEPENDS "${folder}/template/*")
  set(definitions "")
  foreach(template ${templates})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${template}")
    string(REGEX MATCH "([a-z])([a-z0-9]*)\\.([ch])$" name "${template}")
    string(TOUPPER "${CMAKE_MATCH_1}" initial)
    string(TOUPPER "${CMAKE_MATCH_3}" extension)
    file(READ "${template}" source)
    string(APPEND definitions "constexpr const char* k${initial}${CMAKE_MATCH_2}${extension} = "
                              "R\"template(${source})template\";\n")
  endforeach()
  file(CONFIGURE OUTPUT ${folder}_templates.inc CONTENT "@definitions@" @ONLY)
endforeach()
target_include_directories(malkus_export PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
