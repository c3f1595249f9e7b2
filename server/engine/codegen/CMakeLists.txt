find_package(LLVM 19.1 CONFIG REQUIRED HINTS /usr/lib/llvm-19)

malkus_library(codegen PUBLIC malkus_system absl::statusor PRIVATE malkus_base LLVM ${CMAKE_DL_LIBS})
target_include_directories(malkus_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
