#include "server/io/encoding/encoding.h"

#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <array>
#include <numeric>
#include <span>
#include <stdexcept>

namespace malkus::encoding {
namespace {

void CheckIcu(UErrorCode error) {
  if (U_FAILURE(error)) throw std::runtime_error(std::string("ICU: ") + u_errorName(error));
}

void AsLatin1(const void* /*context*/, UConverterToUnicodeArgs* out, const char* bytes, int length,
              UConverterCallbackReason reason, UErrorCode* error) {
  if (reason > UCNV_IRREGULAR) return;  // The converter is only being reset or closed.
  static const icu::UnicodeString kCharacters = [] {
    std::array<char, 256> all;
    std::iota(all.begin(), all.end(), 0);
    return icu::UnicodeString(all.data(), all.size(), "windows-1252");
  }();
  std::u16string text;
  for (const unsigned char byte : std::span(bytes, length)) text += kCharacters[byte];
  *error = U_ZERO_ERROR;
  ucnv_cbToUWriteUChars(out, text.data(), length, 0, error);
}

}  // namespace

std::string EncodingOf(std::string_view opening) {
  // ICU knows UTF-16 by its mark, or by the ASCII in its first 30 bytes. So text in other scripts,
  // which has no zero bytes, is left out.
  std::string sample;
  for (std::size_t at = 0; at < opening.size() && at < 512; at += 4) {
    if (at == 0 || opening.substr(at, 4).find('\0') < 4) sample += opening.substr(at, 4);
  }
  UErrorCode error = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&error));
  ucsdet_setText(detector.getAlias(), sample.data(), static_cast<int>(sample.size()), &error);
  int count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &error);
  // Its guesses at code pages go by the words of a language, which tables and models lack.
  for (const UCharsetMatch* match : std::span(matches, count)) {
    const std::string name = ucsdet_getName(match, &error);
    if (name.starts_with("UTF") && ucsdet_getConfidence(match, &error) >= 50) return name;
  }
  return "UTF-8";
}

TextDecoder::TextDecoder(const std::string& encoding)
    : from_(nullptr, ucnv_close), to_(nullptr, ucnv_close) {
  UErrorCode error = U_ZERO_ERROR;
  from_.reset(ucnv_open(encoding.c_str(), &error));
  to_.reset(ucnv_open("UTF-8", &error));
  ucnv_setToUCallBack(from_.get(), AsLatin1, nullptr, nullptr, nullptr, &error);
  CheckIcu(error);
}

std::string TextDecoder::Decode(std::string_view bytes, bool last) {
  // A byte gives at most three, and up to three bytes of the part before may be waiting.
  std::string text(3 * (bytes.size() + 4), '\0');
  char* out = text.data();
  const char* in = bytes.empty() ? "" : bytes.data();
  std::array<UChar, 1024> pivot;
  UChar* pivot_in = pivot.data();
  UChar* pivot_out = pivot.data();
  UErrorCode error = U_ZERO_ERROR;
  ucnv_convertEx(to_.get(), from_.get(), &out, out + text.size(), &in, in + bytes.size(),
                 pivot.begin(), &pivot_in, &pivot_out, pivot.end(), /*reset=*/false, last, &error);
  CheckIcu(error);
  return {text.data(), out};
}

}  // namespace malkus::encoding
