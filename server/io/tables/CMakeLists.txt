find_package(FastFloat CONFIG REQUIRED)
malkus_library(tables PUBLIC absl::statusor malkus_encoding
                      PRIVATE malkus_base malkus_expr absl::time FastFloat::fast_float)
