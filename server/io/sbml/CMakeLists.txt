find_library(SBML_LIBRARY sbml REQUIRED)
malkus_library(sbml PUBLIC malkus_base malkus_proto
               PRIVATE malkus_expr malkus_encoding absl::cleanup PkgConfig::expat "${SBML_LIBRARY}")

set(stem "${CMAKE_CURRENT_BINARY_DIR}/translation")
add_custom_command(
  OUTPUT "${stem}.pb.cc" "${stem}.pb.h"
  COMMAND protobuf::protoc "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}"
          "--cpp_out=${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/translation.proto"
  DEPENDS translation.proto
  VERBATIM)
target_sources(malkus_sbml PRIVATE "${stem}.pb.cc" "${stem}.pb.h")
target_include_directories(malkus_sbml SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
set_source_files_properties("${stem}.pb.cc" PROPERTIES COMPILE_OPTIONS -w)
