malkus_library(convert PUBLIC malkus_model malkus_solve malkus_proto PRIVATE absl::cord)
