// Stands in for libFuzzer where the compiler has none: it gives the target each file once.

#include <cstdio>
#include <fstream>
#include <iterator>
#include <span>
#include <vector>

#include "tests/fuzz/fuzzer.h"

std::size_t LLVMFuzzerMutate(std::uint8_t* /*data*/, std::size_t size, std::size_t /*max_size*/) {
  return size;
}

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argc - 1)) {
    std::fprintf(stderr, "Running: %s\n", path);
    std::ifstream file(path, std::ios::binary);
    if (!file) return 1;
    const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  return 0;
}
