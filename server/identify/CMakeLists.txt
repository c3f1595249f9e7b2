find_package(Eigen3 CONFIG REQUIRED)
malkus_library(identify PUBLIC malkus_data malkus_expr malkus_proto malkus_runtime
                        PRIVATE Eigen3::Eigen malkus_solve)
# Honours `#pragma omp simd`, and needs no OpenMP library.
target_compile_options(malkus_identify PRIVATE -fopenmp-simd -fno-math-errno)
