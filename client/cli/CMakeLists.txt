find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json CONFIG REQUIRED)

# Each folder includes only those before it: io, report, session, results, options, commands.
malkus_library(cli PUBLIC malkus_client absl::str_format nlohmann_json::nlohmann_json
                   PRIVATE malkus_archive CLI11::CLI11 fmt::fmt-header-only)
# Its macros for UTF-8 need no library.
target_include_directories(malkus_cli SYSTEM PRIVATE ${ICU_INCLUDE_DIRS})
# CLI11 is slow to compile. But with no optimisation at all, it adds a millisecond to every command.
set_source_files_properties(session/flags.cc PROPERTIES COMPILE_OPTIONS -O1)
target_compile_definitions(malkus_cli PRIVATE MALKUS_VERSION="${PROJECT_VERSION}")

add_executable(malkus main.cc)
malkus_target_defaults(malkus)
target_link_libraries(malkus PRIVATE malkus_cli absl::synchronization)
malkus_start_quickly(malkus)
