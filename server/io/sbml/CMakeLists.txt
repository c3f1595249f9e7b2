# Every command starts the server, and loading the shared library would add a quarter to that time.
find_library(SBML_ARCHIVE libsbml-static.a REQUIRED)
find_package(LibXml2 REQUIRED)
malkus_library(sbml PUBLIC malkus_base malkus_proto
               PRIVATE malkus_expr malkus_encoding absl::cleanup PkgConfig::expat "${SBML_ARCHIVE}"
                       LibXml2::LibXml2 bz2 z)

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
