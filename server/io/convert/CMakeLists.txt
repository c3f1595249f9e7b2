malkus_library(convert PUBLIC malkus_language malkus_solve malkus_proto PRIVATE absl::cord)
