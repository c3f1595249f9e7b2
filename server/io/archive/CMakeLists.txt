# The command line links this too, to add a binary to an FMU.
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)
malkus_library(archive PUBLIC absl::statusor PRIVATE PkgConfig::libzip)
