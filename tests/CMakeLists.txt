find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
# Only the system's own interpreter sees the NumPy and PyYAML that the system installed.
find_program(MALKUS_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder "${suite}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()

# These lie beside the dashboard, whose packages and compiler settings they share.
if(MALKUS_BUILD_DASHBOARD)
  add_subdirectory("${PROJECT_SOURCE_DIR}/client/web/tests" web)
endif()
