function(malkus_cases name folder)
  add_test(NAME cases.${name}
           COMMAND "${MALKUS_PYTHON}" run.py $<TARGET_FILE:malkus> ${folder} ${ARGN}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  # The cases are for the server just built, whichever the caller's shell names. They leave the
  # user's cache alone.
  set_tests_properties(cases.${name} PROPERTIES ENVIRONMENT "MALKUS_SERVER=;MALKUS_CACHE_DIR=off"
                                                TIMEOUT 600)
endfunction()

foreach(folder composite invalid language sindy solver waterwheel)
  malkus_cases(${folder} ${folder})
endforeach()
malkus_cases(language_cvode language -- --solver cvode)
malkus_cases(waterwheel_cvode waterwheel -- --solver cvode)
