malkus_library(export PUBLIC malkus_model PRIVATE malkus_data PkgConfig::libyaml)
