find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

malkus_library(cli PUBLIC malkus_client absl::str_format nlohmann_json::nlohmann_json
                   PRIVATE CLI11::CLI11 fmt::fmt-header-only)
# CLI11 runs once, and optimising it would take longer than the rest of this folder.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(malkus_cli PRIVATE MALKUS_VERSION="${PROJECT_VERSION}")

add_executable(malkus main.cc)
malkus_target_defaults(malkus)
target_link_libraries(malkus PRIVATE malkus_cli)
