#pragma once

#include <memory>
#include <string>
#include <string_view>

struct UConverter;

// The one place where the bytes of a data file or a model become text. ICU does the work.
namespace malkus::encoding {

// ICU's name for the encoding of a file that starts with these bytes: UTF-16 or UTF-32 if ICU
// recognises one, else UTF-8.
std::string EncodingOf(std::string_view opening);

// Converts text that arrives in parts to UTF-8. A byte that is invalid in the encoding stands for
// its character in Latin-1, as Windows extends it. A byte order mark is kept, as U+FEFF.
class TextDecoder {
 public:
  explicit TextDecoder(const std::string& encoding);

  // Without `last`, a character that is cut short waits for the next part.
  std::string Decode(std::string_view bytes, bool last = true);

 private:
  using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;
  Converter from_;
  Converter to_;
};

inline std::string DecodeFile(std::string_view bytes) {
  return TextDecoder(EncodingOf(bytes)).Decode(bytes);
}

// For a name or a message, which is UTF-8 or Latin-1.
inline std::string AsUtf8(std::string_view text) { return TextDecoder("UTF-8").Decode(text); }

}  // namespace malkus::encoding
