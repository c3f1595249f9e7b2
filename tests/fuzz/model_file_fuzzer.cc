// Any bytes as a model's file.

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/model_checks.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fuzz = malkus::fuzz;
  fuzz::CheckRefusedOrWhole(fuzz::SourceOfText(fuzz::AsText(data, size)));
  return 0;
}
