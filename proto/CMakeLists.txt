# malkus_proto holds the messages and needs no gRPC header. malkus_grpc holds the stubs and services.
# Include them as "malkus/v1/NAME.pb.h" and "malkus/v1/NAME.grpc.pb.h".

find_package(Protobuf REQUIRED GLOBAL)
# Debian's CMake package for gRPC insists on the plugins for every language.
pkg_check_modules(grpcpp REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.proto)
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")

foreach(proto ${protos})
  string(REGEX REPLACE "\\.proto$" "" stem "${generated}/${proto}")
  # Generated code depends on the code of its imports through #include, which the compiler tracks.
  add_custom_command(
    OUTPUT "${stem}.pb.cc" "${stem}.pb.h" "${stem}.grpc.pb.cc" "${stem}.grpc.pb.h"
    COMMAND protobuf::protoc "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}" "--cpp_out=${generated}"
            "--grpc_out=${generated}" "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}"
            "${CMAKE_CURRENT_SOURCE_DIR}/${proto}"
    DEPENDS "${proto}"
    VERBATIM)
  list(APPEND message_sources "${stem}.pb.cc")
  file(STRINGS "${proto}" services REGEX "^service ")
  if(services)
    list(APPEND service_sources "${stem}.grpc.pb.cc")
  endif()
endforeach()
# A file gains or loses its service only by an edit.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${protos})

add_library(malkus_proto STATIC ${message_sources})
target_include_directories(malkus_proto SYSTEM PUBLIC "$<BUILD_INTERFACE:${generated}>")
target_link_libraries(malkus_proto PUBLIC protobuf::libprotobuf)
add_library(malkus::proto ALIAS malkus_proto)
# The time is spent in libprotobuf and libgrpc++, so optimising further only lengthens the build.
target_compile_options(malkus_proto PRIVATE -w -O1)

# The server and the client library find methods by name, so only tests and examples need this.
add_library(malkus_grpc STATIC EXCLUDE_FROM_ALL ${service_sources})
target_link_libraries(malkus_grpc PUBLIC malkus_proto PkgConfig::grpcpp)
target_compile_options(malkus_grpc PRIVATE -w -O0)

# Checks in generated code would take long to compile and find nothing.
if(MALKUS_SANITIZER STREQUAL "address")
  target_compile_options(malkus_proto PRIVATE -fno-sanitize=undefined,fuzzer-no-link -O0)
  target_compile_options(malkus_grpc PRIVATE -fno-sanitize=undefined,fuzzer-no-link)
endif()
