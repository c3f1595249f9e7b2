malkus_library(sweep PUBLIC malkus_language malkus_solve malkus_base malkus_lyapunov
                     PRIVATE malkus_convert malkus_tables)
