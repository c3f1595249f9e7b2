# The command line, tested from outside: each test_*.py runs the built programs as a user would.
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module ${modules})
  get_filename_component(name "${module}" NAME_WE)
  string(REPLACE "test_" "cli." test "${name}")
  add_test(NAME ${test} COMMAND "${MALKUS_PYTHON}" -m unittest ${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${test} PROPERTIES TIMEOUT 600 ENVIRONMENT
                       "TESTED_PROGRAM=$<TARGET_FILE:malkus>;TESTED_SANITIZER=${MALKUS_SANITIZER}")
endforeach()
