cmake_minimum_required(VERSION 3.25)
project(malkus VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Simulation service that also learns equations from data")

# Another project that includes this one gets the client library, under its own compiler settings.
if(PROJECT_IS_TOP_LEVEL)
  set(included OFF)
else()
  set(included ON)
endif()
option(MALKUS_CLIENT_ONLY "Build only the client library, which takes no LLVM or SUNDIALS" ${included})
option(MALKUS_BUILD_DASHBOARD "Build the dashboard into the server, which takes Node.js" ON)
option(MALKUS_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MALKUS_UNITY_BUILD "Compile several files as one, which makes a full build faster" ON)
option(MALKUS_INSTALL "Add the rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Toolchain.cmake)
endif()
include(cmake/Targets.cmake)

find_package(absl CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libyaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
pkg_check_modules(expat REQUIRED IMPORTED_TARGET GLOBAL expat)

add_subdirectory(proto)
add_subdirectory(server/io/encoding)
add_subdirectory(client/cpp)

if(NOT MALKUS_CLIENT_ONLY)
  # Only the system's own interpreter sees the NumPy and PyYAML that the system installed.
  find_program(MALKUS_PYTHON python3 HINTS /usr/bin REQUIRED)
  # Each folder of the server uses only those before it.
  foreach(folder base engine/expr io/tables engine/system engine/mpc engine/codegen engine/solve
                 io/sbml language io/convert io/archive io/export analysis/lyapunov analysis/sweep
                 analysis/calibrate
                 analysis/identify analysis/distill analysis/control service/gateway service)
    add_subdirectory(server/${folder})
  endforeach()
  add_subdirectory(client/cli)
  add_subdirectory(examples)
  if(MALKUS_BUILD_DASHBOARD)
    add_subdirectory(client/web)
  endif()
  if(MALKUS_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(benchmarks/service)
  endif()
endif()

if(MALKUS_INSTALL)
  include(cmake/InstallClient.cmake)
  if(NOT MALKUS_CLIENT_ONLY)
    include(cmake/InstallPrograms.cmake)
  endif()
endif()
if(MALKUS_INSTALL AND PROJECT_IS_TOP_LEVEL AND NOT MALKUS_CLIENT_ONLY)
  include(cmake/Package.cmake)
endif()
