malkus_library(mpc PUBLIC malkus_system PRIVATE malkus_base)

# The optimiser is compiled into the server, and its text goes into exported code.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS optimiser.c)
file(READ optimiser.c source)
file(CONFIGURE OUTPUT optimiser_source.inc CONTENT "R\"source(@source@)source\"\n" @ONLY)
target_include_directories(malkus_mpc PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
