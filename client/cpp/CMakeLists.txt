# The public client library. It links gRPC and the messages, and nothing of the server.
malkus_library(client PUBLIC malkus_proto absl::statusor absl::cord absl::strings
                      PRIVATE PkgConfig::grpcpp)
target_include_directories(malkus_client PUBLIC
                           "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
add_library(malkus::client ALIAS malkus_client)
