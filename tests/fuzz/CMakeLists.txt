# Each NAME_fuzzer.cc is a libFuzzer target in a build with the address sanitizer, and otherwise a
# program that replays files. Both are given the seeds and the findings as a test.
add_library(malkus_fuzz_checks STATIC model_checks.cc)
malkus_target_defaults(malkus_fuzz_checks)
target_link_libraries(malkus_fuzz_checks PUBLIC malkus_language PRIVATE malkus_export)
add_library(malkus_fuzz_replay STATIC replay.cc)
malkus_target_defaults(malkus_fuzz_replay)

function(malkus_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  malkus_target_defaults(${name}_fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  if(MALKUS_SANITIZER STREQUAL "address")
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name}_fuzzer PRIVATE malkus_fuzz_replay)
  endif()
  set_target_properties(${name}_fuzzer PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  add_test(NAME fuzz.${name}
           COMMAND "${MALKUS_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/run.py" "${PROJECT_BINARY_DIR}"
                   --replay ${name})
endfunction()

malkus_fuzzer(expression malkus_expr)
malkus_fuzzer(csv malkus_tables malkus_expr)
malkus_fuzzer(xlsx malkus_tables malkus_expr PkgConfig::workbooks)
malkus_fuzzer(model_file malkus_fuzz_checks)
malkus_fuzzer(psymple malkus_fuzz_checks)
malkus_fuzzer(petab malkus_calibrate)
malkus_fuzzer(sbml malkus_fuzz_checks)
malkus_fuzzer(checkpoint malkus_convert malkus_test_support)
malkus_fuzzer(model_message malkus_fuzz_checks malkus_convert)
target_sources(model_message_fuzzer PRIVATE model_mutator.cc)
