# The public client library. Of the server it links only the decoding of text.
# cmake/malkusConfig.cmake.in finds the same libraries for an installed copy.
malkus_library(client PUBLIC malkus_proto absl::statusor absl::cord absl::strings
                      PRIVATE malkus_encoding PkgConfig::grpcpp PkgConfig::libyaml PkgConfig::expat)
target_include_directories(malkus_client PUBLIC
                           "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(malkus_client PUBLIC cxx_std_20)
add_library(malkus::client ALIAS malkus_client)
