malkus_library(lyapunov PUBLIC malkus_proto malkus_solve malkus_base absl::statusor
                        PRIVATE malkus_convert malkus_language absl::str_format)
