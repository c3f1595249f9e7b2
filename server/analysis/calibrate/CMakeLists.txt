malkus_library(calibrate PUBLIC malkus_language
                         PRIVATE malkus_export)
