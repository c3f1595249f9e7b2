#include "server/io/tables/zipped_xml.h"

#include <expat.h>
#include <zip.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/base/poll.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

// A sheet of numbers packs about tenfold, and one of a single number thirtyfold. A bomb packs a
// thousandfold.
constexpr std::size_t kMostPacking = 100;
// Ten columns on all of a sheet's million rows take less.
constexpr std::size_t kMostUnpacked = 512 << 20;
// A cell holds at most 32,767 characters, and lies a few elements deep.
constexpr std::size_t kLongestTag = 1 << 20;
constexpr std::size_t kDeepestElement = 64;
constexpr std::size_t kUnpackedAtOnce = 16 << 10;

std::string LocalName(std::string_view name) {
  return std::string(name.substr(name.rfind(':') + 1));
}

// Expat's handlers only collect. The visitor may throw, and must not do so through C.
struct XmlCollector {
  XML_Parser parser;
  std::vector<XmlElement> open, closed;
  std::size_t since_tag = 0;  // About, in bytes.

  static void Start(void* data, const char* name, const char** attributes) {
    auto& self = *static_cast<XmlCollector*>(data);
    if (self.open.size() == kDeepestElement) XML_StopParser(self.parser, XML_FALSE);
    self.since_tag = 0;
    if (!self.open.empty()) self.open.back().text.clear();
    XmlElement& element = self.open.emplace_back(XmlElement{.name = LocalName(name)});
    for (; *attributes != nullptr; attributes += 2)
      element.attributes.emplace_back(LocalName(attributes[0]), attributes[1]);
  }

  static void End(void* data, const char* /*name*/) {
    auto& self = *static_cast<XmlCollector*>(data);
    self.since_tag = 0;
    XmlElement& element = self.closed.emplace_back(std::move(self.open.back()));
    self.open.pop_back();
    constexpr std::size_t kLongestName = 15;  // Every child has a copy.
    if (!self.open.empty()) element.parent = self.open.back().name.substr(0, kLongestName);
  }

  static void Text(void* data, const char* text, int length) {
    static_cast<XmlCollector*>(data)->open.back().text.append(text, length);
  }

  // It could define entities, and no workbook has one.
  static void Doctype(void* data, const char*, const char*, const char*, int) {
    XML_StopParser(static_cast<XmlCollector*>(data)->parser, XML_FALSE);
  }
};

absl::Status DamagedPart(const std::string& part, const char* why) {
  return absl::InvalidArgumentError(
      absl::StrCat("the workbook is damaged in ", Quote(part), " (", why, "); save it again"));
}

}  // namespace

std::string_view XmlElement::operator[](std::string_view attribute) const {
  const auto found =
      std::ranges::find(attributes, attribute, [](auto& a) -> auto& { return a.first; });
  return found == attributes.end() ? std::string_view() : found->second;
}

absl::StatusOr<ZippedXml> ZippedXml::Open(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  zip* archive = source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (archive == nullptr) {
    zip_source_free(source);
    return absl::InvalidArgumentError(
        "the file is a zip archive, such as .xlsx, that is damaged or cut short");
  }
  ZippedXml zipped;
  zipped.archive_.reset(archive, zip_discard);
  zipped.most_ = std::min(kMostUnpacked, kLongestTag + kMostPacking * bytes.size());
  return zipped;
}

bool ZippedXml::Has(const std::string& part) const {
  return zip_name_locate(archive_.get(), part.c_str(), 0) >= 0;
}

absl::Status ZippedXml::TooLarge() const {
  return absl::InvalidArgumentError(
      absl::StrCat("the workbook unpacks to more than ",
                   most_ == kMostUnpacked ? absl::StrCat(kMostUnpacked >> 20, " MiB")
                                          : absl::StrCat(kMostPacking, " times its size"),
                   "; save the data as CSV"));
}

absl::Status ZippedXml::Keep(std::size_t bytes) {
  return (kept_ += bytes) > most_ ? TooLarge() : absl::OkStatus();
}

absl::Status ZippedXml::Read(const std::string& part, const Visitor& visit) {
  zip_stat_t claims;
  if (zip_stat(archive_.get(), part.c_str(), 0, &claims) != 0)
    return DamagedPart(part, "it is missing");
  if (claims.size > most_ - std::min(most_, read_)) return TooLarge();
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive_.get(), claims.index, 0), zip_fclose);
  if (file == nullptr) return DamagedPart(part, zip_strerror(archive_.get()));
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  XmlCollector collector{parser.get()};
  XML_SetUserData(parser.get(), &collector);
  XML_SetElementHandler(parser.get(), XmlCollector::Start, XmlCollector::End);
  XML_SetCharacterDataHandler(parser.get(), XmlCollector::Text);
  XML_SetStartDoctypeDeclHandler(parser.get(), XmlCollector::Doctype);
  std::vector<char> buffer(kUnpackedAtOnce);
  for (int size = 1; size > 0; collector.closed.clear()) {
    base::Poll();
    size = static_cast<int>(zip_fread(file.get(), buffer.data(), buffer.size()));
    if (size < 0) return DamagedPart(part, zip_file_strerror(file.get()));
    if ((read_ += size) > most_) return TooLarge();
    if ((collector.since_tag += size) > kLongestTag) return DamagedPart(part, "a tag is too long");
    if (XML_Parse(parser.get(), buffer.data(), size, size == 0 ? 1 : 0) != XML_STATUS_OK)
      return DamagedPart(part, XML_ErrorString(XML_GetErrorCode(parser.get())));
    for (const XmlElement& element : collector.closed) {
      const absl::StatusOr<bool> more = visit(element);
      if (!more.value_or(false)) return more.status();
    }
  }
  return absl::OkStatus();
}

}  // namespace malkus::tables
