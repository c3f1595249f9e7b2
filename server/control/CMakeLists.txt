find_package(Eigen3 CONFIG REQUIRED)
malkus_library(control PUBLIC malkus_proto malkus_runtime absl::statusor
                       PRIVATE malkus_model malkus_solve Eigen3::Eigen absl::str_format)
