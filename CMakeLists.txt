cmake_minimum_required(VERSION 3.25)
project(malkus VERSION 0.1.0 LANGUAGES C CXX)

option(MALKUS_BUILD_DASHBOARD "Build the dashboard into the server, which takes Node.js" ON)
option(MALKUS_BUILD_TESTS "Build the tests" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Targets)

find_package(absl CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Each folder uses only those before it.
foreach(folder proto server/runtime server/data server/expr server/model server/codegen server/solve
               server/sweep server/export server/identify server/control server/gateway
               server/service client/cpp client/cli examples)
  add_subdirectory(${folder})
endforeach()
if(MALKUS_BUILD_DASHBOARD)
  add_subdirectory(client/web)
endif()

if(MALKUS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks/service)
endif()
