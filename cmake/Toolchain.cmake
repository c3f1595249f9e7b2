# Compiler and linker settings shared by every target, unless another project includes this one.

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# The hot loops are generated at run time, so -O3 would only lengthen the build. There is no
# -march either: the programs run on any x86-64 and generate code for the CPU that they find.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(MALKUS_SANITIZER "" CACHE STRING
    "address (with undefined behaviour and libFuzzer's coverage; needs Clang), thread, or nothing")
if(MALKUS_SANITIZER STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link)
  # Debian's libraries have GCC's names for some templates, which Clang 18 changed.
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -DNDEBUG -fclang-abi-compat=17")
  add_compile_options(${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      -fno-sanitize-coverage=stack-depth -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
elseif(MALKUS_SANITIZER STREQUAL "thread")
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -DNDEBUG")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE_PROGRAM}")
endif()

find_program(MOLD_PROGRAM mold)
if(MOLD_PROGRAM)
  add_link_options(-fuse-ld=mold)
endif()
