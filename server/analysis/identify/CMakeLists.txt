find_package(Boost 1.74 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
malkus_library(identify PUBLIC malkus_tables malkus_expr malkus_proto malkus_base
                        PRIVATE Boost::headers Eigen3::Eigen malkus_convert malkus_solve)
# Honours `#pragma omp simd`, and needs no OpenMP library.
target_compile_options(malkus_identify PRIVATE -fopenmp-simd -fno-math-errno)
