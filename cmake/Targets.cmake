# One folder is one target, made of the folder's sources.

function(malkus_target_defaults target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  # Designated initialisers leave fields at their defaults on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  if(PROJECT_IS_TOP_LEVEL AND NOT MALKUS_SANITIZER)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  # Most of a file's time goes to library headers, so files are compiled a few at a time. Names in
  # anonymous namespaces must therefore differ within a target.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MALKUS_UNITY_BUILD})
  # GCC 12 sees an overlap in every assignment of a short literal to a string (its bug 105329).
  # And in a unity build it takes a source's anonymous namespace for a header's.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-subobject-linkage>)
endfunction()

# malkus_library(NAME [PUBLIC libraries...] [PRIVATE libraries...]) defines malkus_NAME.
# A main.cc is left to the folder's program, and a subfolder with a CMakeLists.txt to its own target.
function(malkus_library name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  file(GLOB others LIST_DIRECTORIES false RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  foreach(other ${others})
    get_filename_component(folder "${other}" DIRECTORY)
    file(GLOB_RECURSE theirs "${folder}/*.cc")
    list(REMOVE_ITEM sources ${theirs})
  endforeach()
  add_library(malkus_${name} STATIC ${sources})
  malkus_target_defaults(malkus_${name})
  target_link_libraries(malkus_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# Every command starts both programs, and most of that time went to looking up the symbols of these
# libraries. So the programs take them from their archives. OpenSSL stays shared, so that the system's
# updates reach it. Only mold lets an archive go before the objects that need it.
function(malkus_start_quickly program)
  if(NOT MOLD_PROGRAM OR MALKUS_SANITIZER)
    return()
  endif()
  set(names grpc++_reflection ${grpcpp_STATIC_LIBRARIES} protobuf)
  list(FILTER names EXCLUDE REGEX "^(ssl|crypto|z|dl|rt|atomic|pthread)$")
  list(REMOVE_DUPLICATES names)
  foreach(name ${names})
    find_library(ARCHIVE_${name} lib${name}.a)
    mark_as_advanced(ARCHIVE_${name})
    if(NOT ARCHIVE_${name})
      message(STATUS "There is no lib${name}.a, so ${program} will start more slowly")
      return()
    endif()
    list(APPEND archives "${ARCHIVE_${name}}")
  endforeach()
  # OpenSSL looks up thousands of its own symbols, so it comes first in the loader's search.
  target_link_options(${program} PRIVATE ${archives} LINKER:--as-needed,--gc-sections -lcrypto -lssl)
  target_link_libraries(${program} PRIVATE z)
endfunction()

# malkus_test(NAME libraries...) defines build/tests/bin/NAME_test, with GoogleTest.
# Tests run in the repository's root, so they name examples/ and tests/cases/ by relative paths.
function(malkus_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  malkus_target_defaults(${name}_test)
  # Optimising the expansions of assertion macros would double the time to build them.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  gtest_discover_tests(${name}_test TEST_PREFIX "${name}." DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" PROPERTIES TIMEOUT 300)
endfunction()
