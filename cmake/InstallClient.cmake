# The component "development": the client library, its headers, its CMake package and the protos.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_destination "${CMAKE_INSTALL_LIBDIR}/cmake/malkus")
set(proto_destination "${CMAKE_INSTALL_DATADIR}/malkus/proto")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)

set_target_properties(malkus_client PROPERTIES EXPORT_NAME client)
set_target_properties(malkus_proto PROPERTIES EXPORT_NAME proto)
set_target_properties(malkus_encoding PROPERTIES EXPORT_NAME encoding)
install(TARGETS malkus_client malkus_proto malkus_encoding EXPORT malkusTargets
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY client/cpp/include/malkus TYPE INCLUDE)
# gRPC's stubs are left out, since the library does not hold their code.
install(DIRECTORY "${PROJECT_BINARY_DIR}/proto/generated/malkus" TYPE INCLUDE
        FILES_MATCHING PATTERN *.pb.h PATTERN *.grpc.pb.h EXCLUDE)
install(DIRECTORY proto/malkus DESTINATION "${proto_destination}")

configure_package_config_file(cmake/malkusConfig.cmake.in package/malkusConfig.cmake
                              INSTALL_DESTINATION "${package_destination}"
                              PATH_VARS proto_destination NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# A later version of the same major number breaks no source code; see CONTRIBUTING.md.
write_basic_package_version_file(package/malkusConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/package/malkusConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/malkusConfigVersion.cmake"
        DESTINATION "${package_destination}")
install(EXPORT malkusTargets NAMESPACE malkus:: DESTINATION "${package_destination}")
