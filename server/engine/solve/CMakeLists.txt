find_package(Eigen3 3.4 CONFIG REQUIRED)
find_path(KLU_INCLUDE_DIR klu.h PATH_SUFFIXES suitesparse REQUIRED)
find_library(KLU_LIBRARY klu REQUIRED)
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
find_package(SUNDIALS 6.2...<8 MODULE REQUIRED)

malkus_library(solve PUBLIC malkus_codegen malkus_base
               PRIVATE malkus_mpc Eigen3::Eigen ${SUNDIALS_LIBRARIES} ${KLU_LIBRARY})
# Only these are compiled again for another SUNDIALS.
set_source_files_properties(integrators/bdf.cc integrators/sundials.cc
                            PROPERTIES COMPILE_OPTIONS "-I${SUNDIALS_INCLUDE_DIR}")
target_include_directories(malkus_solve SYSTEM PRIVATE ${KLU_INCLUDE_DIR})
# At -O2, GCC vectorises only loops whose length it knows, and never a root that may set errno.
target_compile_options(malkus_solve PRIVATE -fno-math-errno -fopenmp-simd
                       $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# This check reads a signature from the bytes before a function, and generated code has none.
if(MALKUS_SANITIZER STREQUAL "address")
  target_compile_options(malkus_solve PUBLIC -fno-sanitize=function)
endif()
