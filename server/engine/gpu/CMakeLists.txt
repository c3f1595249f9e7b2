malkus_library(gpu PUBLIC malkus_base PRIVATE ${CMAKE_DL_LIBS})
