# The Debian package, which `./dev package` builds. The container image is this package, installed.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Malkus developers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
"Malkus compiles models of wired components to machine code, runs them and
streams the trajectories over gRPC. From trajectories it learns sparse
differential equations.

This package has the server with its dashboard, the command line, the protos
and the C++ client library. The recommended packages are those needed to
build a program on that library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# Depends comes from the libraries that the programs link.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "ca-certificates, libabsl-dev, libexpat1-dev, libgrpc++-dev, libicu-dev, libprotobuf-dev, libyaml-dev, pkgconf")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, protobuf-compiler, protobuf-compiler-grpc")

include(CPack)
