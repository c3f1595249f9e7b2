find_package(Ceres 2.0 CONFIG REQUIRED)
malkus_library(calibrate PUBLIC malkus_language malkus_solve malkus_tables Eigen3::Eigen
                         PRIVATE malkus_convert malkus_export Ceres::ceres)
# Each group is compiled as one file, so that the numerics do not wait for the API's headers.
set_target_properties(malkus_calibrate PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group search uncertainty petab request)
  file(GLOB sources ${group}/*.cc)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
