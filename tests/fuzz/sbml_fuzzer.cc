// SBML files. Most changes move whole elements or attribute values, since only the first pass ever
// sees broken XML.

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/model_checks.h"

namespace malkus::fuzz {
namespace {

// The elements, nested or not, and the attributes' values with their quotes.
std::vector<std::string_view> XmlParts(std::string_view text) {
  std::vector<std::string_view> parts;
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    const std::string_view two = text.substr(i, 2);
    if (text[i] == '"') {
      const std::size_t end = std::min(text.find('"', i + 1), text.size());
      parts.push_back(text.substr(i, end + 1 - i));
      i = end;
    } else if ((two == "</" || two == "/>") && !open.empty()) {
      const std::size_t end = std::min(text.find('>', i), text.size());
      parts.push_back(text.substr(open.back(), end + 1 - open.back()));
      open.pop_back();
    } else if (text[i] == '<' && two != "<?") {
      open.push_back(i);
    }
  }
  return parts;
}

}  // namespace
}  // namespace malkus::fuzz

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
  const std::string_view text = malkus::fuzz::AsText(data, size);
  const std::vector<std::string_view> parts = malkus::fuzz::XmlParts(text);
  std::minstd_rand random(seed);
  if (parts.empty() || random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string_view old = parts[random() % parts.size()];
  std::string_view other;
  for (int tries = 8; tries > 0 && !other.starts_with(old[0]); --tries)
    other = parts[random() % parts.size()];
  // It replaces the old part, goes before it, or gives way to nothing.
  const unsigned kind = old[0] == '"' ? 0 : random() % 3;
  std::string changed(text);
  changed.replace(old.data() - text.data(), kind == 1 ? 0 : old.size(), kind == 2 ? "" : other);
  return changed.copy(reinterpret_cast<char*>(data), max_size);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fuzz = malkus::fuzz;
  const std::string_view text = fuzz::AsText(data, size);
  if (!text.starts_with('<')) return -1;  // Not kept in the corpus.
  fuzz::CheckRefusedOrWhole(fuzz::SourceOfText(text));
  return 0;
}
