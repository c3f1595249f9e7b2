find_package(ICU REQUIRED COMPONENTS uc)
malkus_library(export PUBLIC malkus_language
                      PRIVATE malkus_convert malkus_tables malkus_solve malkus_mpc
                              ICU::uc PkgConfig::libyaml)

# The fixed parts of an exported C model become constants of c/templates.cc.
set(template_files model.h model.c main.c operations.c ranges.c steps.c crossings.c clocks.c
                   unknowns.c delays.c extras.c sliding.c instants.c run.c random.c plain.c
                   device.h device.c)
set(template_constants kModelH kModelC kMainC kOperationsC kRangesC kStepsC kCrossingsC kClocksC
                       kUnknownsC kDelaysC kExtrasC kSlidingC kInstantsC kRunC kRandomC kPlainC
                       kDeviceH kDeviceC)
set(definitions "")
foreach(name constant IN ZIP_LISTS template_files template_constants)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "c/template/${name}")
  file(READ "c/template/${name}" source)
  string(APPEND definitions "constexpr const char* ${constant} = R\"template(${source})template\";\n")
endforeach()
file(CONFIGURE OUTPUT c_templates.inc CONTENT "@definitions@" @ONLY)
target_include_directories(malkus_export PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
