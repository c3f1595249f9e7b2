# The load generator of the topics service, live, python and soak. `./dev bench` builds it.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(service_load EXCLUDE_FROM_ALL ${sources})
malkus_target_defaults(service_load)
target_link_libraries(service_load PRIVATE malkus::client malkus_grpc absl::synchronization)
set_target_properties(service_load PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/benchmarks")
