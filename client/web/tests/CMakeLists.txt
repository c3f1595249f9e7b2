# Each NAME.test.ts is the test web.NAME. web.chromium and web.firefox run those in browser/.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.ts ../src/*.ts)
set(web "${PROJECT_BINARY_DIR}/client/web")
add_custom_command(
  OUTPUT bundle.stamp
  COMMAND "${CMAKE_COMMAND}" -E chdir "${web}"
          "${MALKUS_NODE}" "${PROJECT_SOURCE_DIR}/client/web/bundle.js" tests
  COMMAND "${CMAKE_COMMAND}" -E touch bundle.stamp
  DEPENDS ${sources} ../bundle.js "${web}/api.stamp"
  COMMENT "Bundling the dashboard's tests"
  VERBATIM)
add_custom_target(malkus_web_tests ALL DEPENDS bundle.stamp)
add_dependencies(malkus_web_tests malkus_web_api)

set(node "${MALKUS_NODE}" --enable-source-maps)
file(GLOB modules CONFIGURE_DEPENDS *.test.ts)
foreach(module ${modules})
  get_filename_component(name "${module}" NAME_WE)
  add_test(NAME web.${name} COMMAND ${node} "${web}/tests/${name}.test.mjs")
endforeach()
foreach(browser chromium firefox)
  add_test(NAME web.${browser} COMMAND ${node} "${web}/tests/browsers.mjs" ${browser})
  # A browser keeps two cores busy.
  set_tests_properties(web.${browser} PROPERTIES ENVIRONMENT "TESTED_PROGRAM=$<TARGET_FILE:malkus>"
                                                 PROCESSORS 2 TIMEOUT 1200)
endforeach()
