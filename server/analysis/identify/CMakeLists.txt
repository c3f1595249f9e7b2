find_package(Boost 1.74 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
malkus_library(identify PUBLIC malkus_tables malkus_expr malkus_proto malkus_base
                        PRIVATE Boost::headers Eigen3::Eigen malkus_calibrate malkus_convert malkus_solve)
# Each folder is compiled as one file, so that the numerics do not wait for the API's headers.
set_target_properties(malkus_identify PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group . algebra prepare regress grow refine validate)
  file(GLOB sources ${group}/*.cc)
  string(REPLACE . top name ${group})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endforeach()
# Honours `#pragma omp simd`, and needs no OpenMP library.
target_compile_options(malkus_identify PRIVATE -fopenmp-simd -fno-math-errno)
