malkus_library(distill PUBLIC malkus_identify malkus_language malkus_codegen
                       PRIVATE malkus_convert malkus_sweep absl::str_format)
