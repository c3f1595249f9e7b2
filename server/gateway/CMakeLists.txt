find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

malkus_library(gateway
               PUBLIC malkus_runtime absl::statusor
               PRIVATE malkus_proto Boost::headers OpenSSL::SSL PkgConfig::grpcpp)
