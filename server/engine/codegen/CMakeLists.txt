find_package(LLVM 19.1 CONFIG REQUIRED HINTS /usr/lib/llvm-19)

# The shared library has every target and a theorem prover: it is slow to load, and too large for a
# wheel. But under a sanitizer, LLVM must not share its inline functions with instrumented code.
if(MALKUS_SANITIZER)
  set(llvm LLVM)
else()
  llvm_map_components_to_libnames(llvm orcjit nativecodegen)
endif()

malkus_library(codegen PUBLIC malkus_system absl::statusor
                       PRIVATE malkus_base ${llvm} ${CMAKE_DL_LIBS})
target_link_options(malkus_codegen INTERFACE LINKER:--as-needed,--gc-sections)
target_include_directories(malkus_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
