find_package(Eigen3 CONFIG REQUIRED)
malkus_test(control malkus_control Eigen3::Eigen)
