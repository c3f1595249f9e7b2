malkus_library(system PUBLIC malkus_expr)
