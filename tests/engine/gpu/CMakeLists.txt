malkus_test(gpu malkus_gpu)

# It stands in for NVIDIA's driver, for these tests and those of the command line.
add_library(mock_driver SHARED mock/driver.cc)
malkus_target_defaults(mock_driver)
set(mock_folder "${PROJECT_BINARY_DIR}/tests/mock_gpu")
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY "${mock_folder}")
add_test(NAME gpu.with_mock_driver COMMAND gpu_test)
set_tests_properties(gpu.with_mock_driver PROPERTIES TIMEOUT 300
                     ENVIRONMENT "LD_LIBRARY_PATH=${mock_folder}" FAIL_REGULAR_EXPRESSION SKIPPED)
