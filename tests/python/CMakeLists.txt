# The Python package, from its folder in the tree, with the built programs on PATH.
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
set(newest "${PROJECT_BINARY_DIR}/python-newest/bin/python")
foreach(module ${modules})
  get_filename_component(name "${module}" NAME_WE)
  string(REPLACE "test_" "python." tests "${name}")
  add_test(NAME ${tests} COMMAND "${MALKUS_PYTHON}" -m unittest ${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  # Again with conda-forge's newest packages, if `./dev test` could install them.
  if(NOT name MATCHES "packaging|notebook")
    add_test(NAME ${tests}.newest
             COMMAND sh -c [[test -x "$0" || exit 77; exec "$0" -m unittest $1]] "${newest}" ${name}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    list(APPEND tests ${tests}.newest)
  endif()
  set_tests_properties(${tests} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT
                       "TESTED_PROGRAM=$<TARGET_FILE:malkus>;TESTED_SANITIZER=${MALKUS_SANITIZER}")
endforeach()
