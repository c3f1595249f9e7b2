# Finds CVODE, under SUNDIALS_ROOT if that is set. Sets SUNDIALS_INCLUDE_DIR and SUNDIALS_LIBRARIES.
# SUNDIALS' own package file would bring in MPI on Debian. Nothing is cached, so that a build folder
# can change to another SUNDIALS.

find_path(SUNDIALS_INCLUDE_DIR cvode/cvode.h NO_CACHE)
# A static library, where there is one, spares the programs a dependency.
find_library(SUNDIALS_LIBRARIES NAMES libsundials_cvode.a sundials_cvode NAMES_PER_DIR NO_CACHE)

if(SUNDIALS_INCLUDE_DIR)
  file(READ "${SUNDIALS_INCLUDE_DIR}/sundials/sundials_config.h" config)
  string(REGEX MATCH "#define SUNDIALS_VERSION +\"([0-9.]+)" config "${config}")
  set(SUNDIALS_VERSION "${CMAKE_MATCH_1}")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(SUNDIALS REQUIRED_VARS SUNDIALS_LIBRARIES SUNDIALS_INCLUDE_DIR
                                  VERSION_VAR SUNDIALS_VERSION HANDLE_VERSION_RANGE)

if(SUNDIALS_FOUND AND SUNDIALS_VERSION VERSION_GREATER_EQUAL 7)
  string(REGEX REPLACE "cvode([^/]*)$" "core\\1" core "${SUNDIALS_LIBRARIES}")
  list(APPEND SUNDIALS_LIBRARIES "${core}")
endif()
