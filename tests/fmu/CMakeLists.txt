# Exported FMUs, as FMPy imports them. `./dev test` installs it with a Python of its own.
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
set(environment "TESTED_PROGRAM=$<TARGET_FILE:malkus>" "TESTED_SANITIZER=${MALKUS_SANITIZER}"
                "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli" OMP_NUM_THREADS=1)
foreach(module ${modules})
  get_filename_component(name "${module}" NAME_WE)
  string(REPLACE "test_" "fmu." test "${name}")
  add_test(NAME ${test} COMMAND sh -c [[test -x "$0" || exit 77; exec "$0" -m unittest $1]]
                                "${PROJECT_BINARY_DIR}/fmpy/bin/python" ${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${test} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                                          ENVIRONMENT "${environment}")
endforeach()
