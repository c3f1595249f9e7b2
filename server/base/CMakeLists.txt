find_package(OpenSSL REQUIRED)
malkus_library(base PUBLIC absl::statusor absl::strings Threads::Threads PRIVATE OpenSSL::Crypto)

# The memory budget reads jemalloc's counters. A sanitizer brings an allocator of its own.
function(malkus_use_allocator program)
  if(NOT MALKUS_SANITIZER)
    find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
    target_link_libraries(${program} PRIVATE "${JEMALLOC_LIBRARY}")
  endif()
endfunction()
