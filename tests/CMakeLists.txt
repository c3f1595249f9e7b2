find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites "${CMAKE_CURRENT_LIST_FILE}")
foreach(suite ${suites})
  get_filename_component(folder "${suite}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()

# These lie beside the dashboard, whose packages and compiler settings they share.
if(MALKUS_BUILD_DASHBOARD)
  add_subdirectory("${PROJECT_SOURCE_DIR}/client/web/tests" web)
endif()
