find_package(Eigen3 CONFIG REQUIRED)
malkus_library(control PUBLIC malkus_proto malkus_base absl::statusor
                       PRIVATE malkus_language malkus_solve Eigen3::Eigen absl::str_format)
