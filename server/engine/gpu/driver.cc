#include "server/engine/gpu/driver.h"

#include <dlfcn.h>

#include <optional>

namespace malkus::gpu {
namespace {

std::optional<Driver> OpenDriver() {
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  bool is_complete = true;
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    is_complete = is_complete && function != nullptr;
  };
  Driver driver{};
  bind(driver.get_error_string, "cuGetErrorString");
  bind(driver.init, "cuInit");
  bind(driver.device_get, "cuDeviceGet");
  bind(driver.device_get_name, "cuDeviceGetName");
  bind(driver.device_get_attribute, "cuDeviceGetAttribute");
  bind(driver.primary_context_retain, "cuDevicePrimaryCtxRetain");
  bind(driver.context_set_current, "cuCtxSetCurrent");
  bind(driver.module_load, "cuModuleLoadDataEx");
  bind(driver.module_unload, "cuModuleUnload");
  bind(driver.module_get_function, "cuModuleGetFunction");
  bind(driver.module_get_global, "cuModuleGetGlobal_v2");
  bind(driver.resident_blocks, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  bind(driver.allocate, "cuMemAlloc_v2");
  bind(driver.release, "cuMemFree_v2");
  bind(driver.pin, "cuMemHostRegister_v2");
  bind(driver.unpin, "cuMemHostUnregister");
  bind(driver.copy_to_device, "cuMemcpyHtoD_v2");
  bind(driver.copy_to_host, "cuMemcpyDtoH_v2");
  bind(driver.fill_words, "cuMemsetD32_v2");
  bind(driver.launch, "cuLaunchKernel");
  bind(driver.stream_query, "cuStreamQuery");
  return is_complete ? std::optional(driver) : std::nullopt;
}

}  // namespace

const Driver* Driver::Find() {
  static const std::optional<Driver> driver = OpenDriver();
  return driver ? &*driver : nullptr;
}

}  // namespace malkus::gpu
