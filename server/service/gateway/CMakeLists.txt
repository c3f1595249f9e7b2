find_package(Boost 1.74 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

malkus_library(gateway
               PUBLIC malkus_base absl::statusor
               PRIVATE malkus_proto absl::synchronization absl::time Boost::headers
                       nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::grpcpp)

if(MALKUS_BUILD_DASHBOARD)
  set_source_files_properties(no_web_files.cc PROPERTIES HEADER_FILE_ONLY ON)
  target_link_libraries(malkus_gateway PRIVATE malkus_web_page)
endif()
