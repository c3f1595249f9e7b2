# Programs on the client library. The models beside them are built into the server.
add_executable(falling_object_example falling_object.cc)
malkus_target_defaults(falling_object_example)
target_link_libraries(falling_object_example PRIVATE malkus::client)
set_target_properties(falling_object_example PROPERTIES OUTPUT_NAME falling_object
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
