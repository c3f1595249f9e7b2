// A libcuda.so.1 with no GPU behind it. It runs the routine of gpu_test.cc, which it knows by its
// comment. Any other routine gives up all its runs, since their outputs stay 0.
//
// The file that MOCK_GPU_STATE names may hold one word: "absent", "full", "faulty" or "stuck".

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>

namespace {

enum Result : int {  // NOLINT(performance-enum-size): that of CUresult.
  kOk = 0,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidPtx = 218,
  kLaunchFailed = 719
};

struct Module {
  bool is_of_test = false;
  double constant = 0;
};

// As with CUDA, nothing works after a fault.
Result sticky = kOk;

bool Is(const std::string& state) {
  std::string word;
  if (const char* path = std::getenv("MOCK_GPU_STATE")) std::ifstream(path) >> word;
  return word == state;
}

template <class Value>
Result Give(Value* place, Value value) {
  *place = value;
  return sticky;
}

void RunTestRoutine(double* slots, double step, std::int64_t count, std::int64_t fuel,
                    std::uint32_t& unfinished) {
  for (std::int64_t run = 0; run < count; ++run) {
    if (slots[run] < 0) sticky = kLaunchFailed;
    double& sum = slots[count + run];
    double& rounds = slots[2 * count + run];
    for (std::int64_t left = fuel; left > 0 && rounds < slots[run]; --left, ++rounds) sum += step;
    if (rounds < slots[run]) unfinished = 1;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are the driver's names.
extern "C" {

Result cuGetErrorString(Result result, const char** text) {
  *text = result == kNoDevice ? "no CUDA-capable device is detected" : "unspecified launch failure";
  return kOk;
}
Result cuInit(unsigned) { return Is("absent") ? kNoDevice : kOk; }
Result cuDeviceGet(int* device, int) { return Give(device, 0); }
Result cuDeviceGetName(char* name, int size, int) {
  std::strncpy(name, "Mock GPU", size);
  return kOk;
}
Result cuDeviceGetAttribute(int* value, int, int) { return Give(value, 2); }
Result cuDevicePrimaryCtxRetain(void** context, int) { return Give<void*>(context, &sticky); }
Result cuCtxSetCurrent(void*) { return kOk; }

Result cuModuleLoadDataEx(Module** module, const char* text, unsigned, int*, void**) {
  if (std::strstr(text, ".entry runs") == nullptr) return kInvalidPtx;
  return Give(module, new Module{std::strstr(text, "// The routine of the tests") != nullptr});
}
Result cuModuleUnload(Module* module) {
  delete module;
  return kOk;
}
Result cuModuleGetFunction(Module** function, Module* module, const char*) {
  return Give(function, module);
}
Result cuModuleGetGlobal_v2(void** address, std::size_t*, Module* module, const char*) {
  static auto* const unread = new char[1 << 16];  // As large as a GPU's constant memory.
  return Give<void*>(address, module->is_of_test ? static_cast<void*>(&module->constant) : unread);
}
Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void*, int, std::size_t) {
  return Give(blocks, 2);
}

Result cuMemAlloc_v2(char** address, std::size_t bytes) {
  if (Is("full")) return kOutOfMemory;
  std::memset(*address = new char[bytes], 0xff, bytes);
  return sticky;
}
Result cuMemFree_v2(const char* address) {
  delete[] address;
  return kOk;
}
Result cuMemHostRegister_v2(void*, std::size_t, unsigned) { return kOk; }
Result cuMemHostUnregister(void*) { return kOk; }
Result cuMemcpyHtoD_v2(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return sticky;
}
Result cuMemcpyDtoH_v2(void* to, const void* from, std::size_t bytes) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}
Result cuMemsetD32_v2(unsigned* to, unsigned word, std::size_t count) {
  std::fill_n(to, count, word);
  return sticky;
}

Result cuLaunchKernel(const Module* function, unsigned blocks, unsigned, unsigned, unsigned threads,
                      unsigned, unsigned, unsigned, void*, void** arguments, void**) {
  const auto argument = [&]<class Value>(int index, Value value) {
    std::memcpy(static_cast<void*>(&value), arguments[index], sizeof(Value));
    return value;
  };
  const std::int64_t count = argument(2, std::int64_t{});
  std::uint32_t& unfinished = *argument(4, static_cast<std::uint32_t*>(nullptr));
  if (Is("faulty") || std::int64_t{blocks} * threads < count) sticky = kLaunchFailed;
  if (Is("stuck")) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    unfinished = 1;
  } else if (function->is_of_test) {
    const double step = function->constant * argument(1, static_cast<double*>(nullptr))[1];
    RunTestRoutine(argument(0, static_cast<double*>(nullptr)), step, count,
                   argument(3, std::int64_t{}), unfinished);
  }
  return kOk;
}
Result cuStreamQuery(void*) { return sticky; }
}
// NOLINTEND(readability-identifier-naming)
