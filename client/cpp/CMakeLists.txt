# The public client library. It links gRPC, the messages and libyaml, and nothing of the server.
find_package(PkgConfig REQUIRED)
pkg_check_modules(client_yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
malkus_library(client PUBLIC malkus_proto absl::statusor absl::cord absl::strings
                      PRIVATE PkgConfig::grpcpp PkgConfig::client_yaml)
target_include_directories(malkus_client PUBLIC
                           "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
add_library(malkus::client ALIAS malkus_client)
