malkus_library(convert PUBLIC malkus_language malkus_solve malkus_proto PRIVATE absl::cord)

set(stem "${CMAKE_CURRENT_BINARY_DIR}/checkpoint")
add_custom_command(
  OUTPUT "${stem}.pb.cc" "${stem}.pb.h"
  COMMAND protobuf::protoc "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}"
          "--cpp_out=${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/checkpoint.proto"
  DEPENDS checkpoint.proto
  VERBATIM)
target_sources(malkus_convert PRIVATE "${stem}.pb.cc")
target_include_directories(malkus_convert SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
set_source_files_properties("${stem}.pb.cc" PROPERTIES COMPILE_OPTIONS -w)
