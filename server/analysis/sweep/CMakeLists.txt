malkus_library(sweep PUBLIC malkus_language malkus_solve malkus_base
                     PRIVATE malkus_convert malkus_tables)
