malkus_library(runtime PUBLIC absl::status absl::strings Threads::Threads)
