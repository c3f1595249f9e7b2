# The component "programs": malkus and malkus-server, shell completion, the manual, and the
# licences of what they contain. Building those two targets is enough to install everything.

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)

# Otherwise CMake pads the built programs' library path with an empty entry, which the loader takes
# for the working directory.
set_target_properties(malkus malkus-server PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
# Debian's loader finds the libraries by itself, and a path would hide them from the package.
if(NOT EXISTS /etc/debian_version)
  set_target_properties(malkus malkus-server PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
# Side by side, since that is where malkus looks for its server.
install(TARGETS malkus malkus-server)

install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS
        PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

set(completion "${PROJECT_BINARY_DIR}/completion")
file(MAKE_DIRECTORY "${completion}")
install(CODE "execute_process(
  COMMAND [[${MALKUS_PYTHON}]] [[${PROJECT_SOURCE_DIR}/client/cli/completion/generate.py]]
          [[$<TARGET_FILE:malkus>]] [[${completion}]]
  COMMAND_ERROR_IS_FATAL ANY)")
foreach(program malkus malkus-server)
  install(FILES "${completion}/malkus.bash" RENAME ${program}
          DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
  install(FILES "${completion}/${program}.fish"
          DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")
endforeach()
# zsh reads site-functions under /usr/local, and on Debian vendor-completions under /usr.
install(CODE "
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()")
install(FILES "${completion}/_malkus" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder}")

# Code that is compiled or linked into the programs. Shared libraries bring their own notices.
set(licences "${CMAKE_INSTALL_DOCDIR}/third-party")
install(FILES cmake/third-party.md DESTINATION "${licences}" RENAME README.md)
foreach(package llvm-19-dev libsundials-dev libeigen3-dev libcli11-dev libfast-float-dev libfmt-dev
                nlohmann-json3-dev grpc-proto libgrpc-dev libprotobuf-dev libabsl-dev libre2-dev
                libc-ares-dev libsbml5-dev)
  string(REGEX REPLACE "^lib|(3|-19)?-dev$" "" name "${package}")
  set(notice "/usr/share/doc/${package}/copyright")
  if(EXISTS "${notice}")
    file(REAL_PATH "${notice}" notice)
    install(FILES "${notice}" DESTINATION "${licences}" RENAME "${name}.txt")
  else()
    install(CODE "message(WARNING \"${notice} is missing: add the licence of ${name} by hand.\")")
  endif()
endforeach()
if(MALKUS_BUILD_DASHBOARD)
  install(FILES "${PROJECT_BINARY_DIR}/client/web/page/licenses.txt" DESTINATION "${licences}"
          RENAME dashboard.txt)
endif()
