// psymple's JSON. Most changes replace one value, since the reader never sees broken JSON.

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/model_checks.h"

namespace malkus::fuzz {
namespace {

// The strings, arrays and objects, nested or not.
std::vector<std::string_view> JsonValues(std::string_view text) {
  std::vector<std::string_view> values;
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      const std::size_t end = std::min(text.find('"', i + 1), text.size());
      values.push_back(text.substr(i, end + 1 - i));
      i = end;
    } else if (text[i] == '{' || text[i] == '[') {
      open.push_back(i);
    } else if ((text[i] == '}' || text[i] == ']') && !open.empty()) {
      values.push_back(text.substr(open.back(), i + 1 - open.back()));
      open.pop_back();
    }
  }
  return values;
}

}  // namespace
}  // namespace malkus::fuzz

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
  static constexpr std::array kIntruders = {"null", "0", "-1e308", "true", "[]", "{}", "\"\""};
  const std::string_view text = malkus::fuzz::AsText(data, size);
  const std::vector<std::string_view> values = malkus::fuzz::JsonValues(text);
  std::minstd_rand random(seed);
  if (values.empty() || random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string_view old = values[random() % values.size()];
  std::string_view other = kIntruders[random() % kIntruders.size()];
  for (int tries = random() % 4 == 0 ? 0 : 8; tries > 0 && other[0] != old[0]; --tries) {
    other = values[random() % values.size()];
  }
  std::string changed(text);
  changed.replace(old.data() - text.data(), old.size(), other);
  return changed.copy(reinterpret_cast<char*>(data), max_size);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fuzz = malkus::fuzz;
  const std::string_view text = fuzz::AsText(data, size);
  if (text.find("object_data") == std::string_view::npos) return -1;  // Not kept in the corpus.
  fuzz::CheckRefusedOrWhole(fuzz::SourceOfText(text));
  return 0;
}
