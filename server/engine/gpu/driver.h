#pragma once

#include <cstddef>
#include <cstdint>

namespace malkus::gpu {

// What we use of NVIDIA's driver API, as cuda.h declares it. The driver is loaded at run time, so
// the build needs no CUDA.
struct Driver {
  using Result = int;
  using Handle = void*;  // A context, a module, a function or a stream.
  using Address = std::uint64_t;

  static constexpr Result kOutOfMemory = 2;
  static constexpr Result kNotReady = 600;
  static constexpr int kMultiprocessorCount = 16;
  static constexpr int kJitErrorLog = 5;
  static constexpr int kJitErrorLogBytes = 6;

  // Null if the machine has no driver, or one that lacks some of these. It starts no GPU.
  static const Driver* Find();

  Result (*get_error_string)(Result, const char** text);
  Result (*init)(unsigned flags);
  Result (*device_get)(int* device, int ordinal);
  Result (*device_get_name)(char* name, int size, int device);
  Result (*device_get_attribute)(int* value, int attribute, int device);
  Result (*primary_context_retain)(Handle* context, int device);
  Result (*context_set_current)(Handle context);
  Result (*module_load)(Handle* module, const void* text, unsigned count, int* options,
                        void** values);
  Result (*module_unload)(Handle module);
  Result (*module_get_function)(Handle* function, Handle module, const char* name);
  Result (*module_get_global)(Address* address, std::size_t* bytes, Handle module,
                              const char* name);
  Result (*resident_blocks)(int* blocks, Handle function, int threads, std::size_t shared_bytes);
  Result (*allocate)(Address* address, std::size_t bytes);
  Result (*release)(Address address);
  Result (*pin)(void* host, std::size_t bytes, unsigned flags);
  Result (*unpin)(void* host);
  Result (*copy_to_device)(Address to, const void* from, std::size_t bytes);
  Result (*copy_to_host)(void* to, Address from, std::size_t bytes);
  Result (*fill_words)(Address to, unsigned word, std::size_t count);
  Result (*launch)(Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z,
                   unsigned shared_bytes, Handle stream, void** arguments, void** extra);
  Result (*stream_query)(Handle stream);
};

}  // namespace malkus::gpu
