find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog CONFIG REQUIRED)
# Its CMake package would bring a second HTTP server and a client.
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
find_library(GRPC_REFLECTION_LIBRARY grpc++_reflection REQUIRED)

# gRPC serves health without its schema, which reflection must have for a client like grpcurl.
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)
set(health "${CMAKE_CURRENT_BINARY_DIR}/grpc/health/v1/health.pb")
add_custom_command(
  OUTPUT "${health}.cc" "${health}.h"
  COMMAND protobuf::protoc "--proto_path=${GRPC_PROTO_DIR}" "--cpp_out=${CMAKE_CURRENT_BINARY_DIR}"
          grpc/health/v1/health.proto
  VERBATIM)
add_library(malkus_health_schema OBJECT "${health}.cc")
target_include_directories(malkus_health_schema SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(malkus_health_schema PUBLIC protobuf::libprotobuf)
target_compile_options(malkus_health_schema PRIVATE -w -O0)

malkus_library(service
               PUBLIC malkus_base malkus_proto absl::statusor
               PRIVATE malkus_convert malkus_distill malkus_identify malkus_export malkus_language
                       malkus_solve malkus_codegen malkus_expr malkus_sweep malkus_control malkus_calibrate
                       malkus_lyapunov absl::synchronization absl::time OpenSSL::Crypto malkus_gateway
                       CLI11::CLI11 nlohmann_json::nlohmann_json "${PROMETHEUS_LIBRARY}"
                       spdlog::spdlog "${GRPC_REFLECTION_LIBRARY}" PkgConfig::grpcpp)
# CLI11 is slow to compile. But with no optimisation at all, it adds a millisecond to every command.
set_source_files_properties(operations/settings.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(malkus-server operations/main.cc)
malkus_target_defaults(malkus-server)
target_compile_definitions(malkus-server PRIVATE MALKUS_VERSION="${PROJECT_VERSION}")
target_link_libraries(malkus-server PRIVATE malkus_service malkus_health_schema malkus_codegen
                                            malkus_sbml)
malkus_use_allocator(malkus-server)
malkus_start_quickly(malkus-server)
# The cache on disk tells builds apart by this.
target_link_options(malkus-server PRIVATE LINKER:--build-id)
