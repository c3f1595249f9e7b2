find_package(Eigen3 3.4 CONFIG REQUIRED)
find_path(KLU_INCLUDE_DIR klu.h PATH_SUFFIXES suitesparse REQUIRED)
find_library(KLU_LIBRARY klu REQUIRED)
# Statically, because Debian's shared library of linear solvers pulls in PETSc and MPI.
find_library(CVODE_LIBRARY libsundials_cvode.a REQUIRED)
find_library(SUNDIALS_KLU_LIBRARY libsundials_sunlinsolklu.a REQUIRED)

malkus_library(solve PUBLIC malkus_codegen malkus_base
               PRIVATE Eigen3::Eigen ${CVODE_LIBRARY} ${SUNDIALS_KLU_LIBRARY} ${KLU_LIBRARY})
target_include_directories(malkus_solve SYSTEM PRIVATE ${KLU_INCLUDE_DIR})
# At -O2, GCC vectorises only loops whose length it knows, and never a root that may set errno.
target_compile_options(malkus_solve PRIVATE -fno-math-errno -fopenmp-simd
                       $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# This check reads a signature from the bytes before a function, and generated code has none.
if(MALKUS_SANITIZER STREQUAL "address")
  target_compile_options(malkus_solve PUBLIC -fno-sanitize=function)
endif()
