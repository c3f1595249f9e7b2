find_package(ICU REQUIRED COMPONENTS uc)
malkus_library(expr PUBLIC absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector absl::span
                           absl::statusor absl::str_format absl::strings
                    PRIVATE malkus_base ICU::uc)
