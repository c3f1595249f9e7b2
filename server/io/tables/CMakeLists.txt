find_package(FastFloat CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
malkus_library(tables PUBLIC absl::statusor
                    PRIVATE malkus_base absl::flat_hash_map absl::flat_hash_set absl::str_format
                            absl::strings absl::time FastFloat::fast_float ICU::i18n ICU::uc)
