find_package(FastFloat CONFIG REQUIRED)
pkg_check_modules(workbooks REQUIRED IMPORTED_TARGET GLOBAL libzip expat)
malkus_library(tables PUBLIC absl::statusor malkus_encoding
                      PRIVATE malkus_base malkus_expr absl::time FastFloat::fast_float
                              PkgConfig::workbooks)
