find_package(FastFloat CONFIG REQUIRED)
malkus_library(data PUBLIC absl::statusor
                    PRIVATE absl::flat_hash_map absl::flat_hash_set absl::str_format absl::strings
                            FastFloat::fast_float)
