# The dashboard. The library malkus_web_page holds its bundled files, as the gateway's WebFiles().

find_program(MALKUS_NODE node)
find_program(MALKUS_NPM npm)
if(NOT MALKUS_NODE OR NOT MALKUS_NPM)
  message(FATAL_ERROR "The dashboard needs Node.js 18 or later, and npm. ./dev installs them, "
                      "and -DMALKUS_BUILD_DASHBOARD=OFF builds without it.")
endif()

set(packages "${CMAKE_CURRENT_SOURCE_DIR}/node_modules")
set(installed "${packages}/.installed-lock.json")
add_custom_command(
  OUTPUT "${installed}"
  COMMAND "${CMAKE_COMMAND}" "-DNPM=${MALKUS_NPM}" -P install_packages.cmake
  DEPENDS package-lock.json
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Checking the dashboard's npm packages"
  VERBATIM)
# Generated code and bundled tests look for packages in the folders above their own.
file(CREATE_LINK "${packages}" "${CMAKE_CURRENT_BINARY_DIR}/node_modules" SYMBOLIC)

file(GLOB_RECURSE protos CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/proto/*.proto")
add_custom_command(
  OUTPUT api.stamp
  COMMAND "${CMAKE_COMMAND}" -E make_directory api
  COMMAND protobuf::protoc "--proto_path=${PROJECT_SOURCE_DIR}/proto" --es_out=api --es_opt=target=ts
          "--plugin=protoc-gen-es=${packages}/.bin/protoc-gen-es" ${protos}
  COMMAND "${CMAKE_COMMAND}" -E touch api.stamp
  DEPENDS ${protos} "${installed}"
  COMMENT "Generating the TypeScript client"
  VERBATIM)
add_custom_target(malkus_web_api DEPENDS api.stamp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(
  OUTPUT web_files.cc
  COMMAND "${MALKUS_NODE}" "${CMAKE_CURRENT_SOURCE_DIR}/bundle.js" page
  DEPENDS ${sources} bundle.js tsconfig.json api.stamp
  COMMENT "Bundling the dashboard"
  VERBATIM)
add_library(malkus_web_page STATIC "${CMAKE_CURRENT_BINARY_DIR}/web_files.cc")
malkus_target_defaults(malkus_web_page)
add_dependencies(malkus_web_page malkus_web_api)
