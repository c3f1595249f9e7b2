#include "server/io/sbml/outline.h"

#include <expat.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"
#include "server/io/encoding/encoding.h"

namespace malkus::sbml {
namespace {

using expr::Cat;
using expr::Quoted;

constexpr std::string_view kByteOrderMark = "\uFEFF";
constexpr std::string_view kSbmlNamespaces = "http://www.sbml.org/sbml/level";
// libSBML keeps these three in lists, and searches each from its start.
constexpr int kMostAttributes = 100;
constexpr int kMostNamespaces = 100;
constexpr int kMostOperands = 20'000;
// The elements around a formula: sbml, a list, a model, a list, an event, a list, and so on.
constexpr int kDepthOfFormulas = 12;

// Expat writes a name as its namespace, a space and the name itself.
struct XmlName {
  explicit XmlName(std::string_view whole)
      : space(whole.substr(0, whole.rfind(' ') + 1)), local(whole.substr(space.size())) {}

  // Such as "fbc", from http://www.sbml.org/sbml/level3/version1/fbc/version2.
  std::string_view package() const {
    constexpr std::size_t kBefore = std::string_view("3/version1/").size() + kSbmlNamespaces.size();
    if (!space.starts_with(Cat(kSbmlNamespaces, "3/")) || space.size() <= kBefore) return "";
    return space.substr(kBefore, space.find_first_of("/ ", kBefore) - kBefore);
  }

  std::string_view space;
  std::string_view local;
};

std::string RefusalOfPackage(std::string_view package) {
  static const std::map<std::string_view, std::string_view> kPurposes = {
      {"arrays", "arrays"},           {"distrib", "distributions"},
      {"fbc", "flux balance"},        {"multi", "multistate species"},
      {"qual", "qualitative models"}, {"spatial", "spatial models"}};
  const auto purpose = kPurposes.find(package);
  return Cat("the SBML package ", Quoted(package),
             purpose == kPurposes.end() ? "" : Cat(", for ", purpose->second, ","),
             " is not supported");
}

class Outliner {
 public:
  Outliner(Outline& outline, const base::Limits& limits) : outline_(outline), limits_(limits) {
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char** attributes) {
          Of(self).Start(XmlName(name), attributes);
        },
        [](void* self, const char*) { Of(self).End(); });
    XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int size) {
      if (Of(self).number_) Of(self).number_->part.append(text, size);
    });
    XML_SetNamespaceDeclHandler(
        parser_.get(),
        [](void* self, const char*, const char*) {
          if (++Of(self).namespaces_ > kMostNamespaces)
            Of(self).Refuse(Cat("at most ", kMostNamespaces, " namespaces may apply at once"));
        },
        [](void* self, const char*) { --Of(self).namespaces_; });
    XML_SetStartDoctypeDeclHandler(parser_.get(), [](void* self, auto...) {
      Of(self).Refuse("SBML has no DOCTYPE, and entities are not expanded; remove it");
    });
  }

  void Run() {
    constexpr std::size_t kBytesBetweenPolls = 1 << 18;
    std::string& text = outline_.text;
    // It may name the encoding that the text had, and editors put blank lines before it.
    if (const std::size_t first = text.find_first_not_of(" \t\n");
        first != text.npos && text.compare(first, 5, "<?xml") == 0 && text.find("?>") != text.npos)
      Blank(first, text.find("?>") + 2);
    for (std::size_t at = 0; at <= text.size() && !outline_.fault; at += kBytesBetweenPolls) {
      base::Poll();
      const std::size_t size = std::min(kBytesBetweenPolls, text.size() - at);
      const int is_last = size < kBytesBetweenPolls ? 1 : 0;
      if (XML_Parse(parser_.get(), text.data() + at, static_cast<int>(size), is_last) !=
          XML_STATUS_OK) {
        const XML_Error error = XML_GetErrorCode(parser_.get());
        const bool is_cut = error == XML_ERROR_NO_ELEMENTS || error == XML_ERROR_UNCLOSED_TOKEN;
        Refuse(is_cut ? "the XML ends too soon; is the file cut short?"
                      : Cat("this is not valid XML: ", XML_ErrorString(error)));
      }
    }
  }

 private:
  // An open <cn>. A <sep/> ends its first part.
  struct Number {
    std::size_t depth;
    bool is_whole;
    std::string part;
  };

  static Outliner& Of(void* self) { return *static_cast<Outliner*>(self); }

  Outline::Spot spot() const {
    return {static_cast<int>(XML_GetCurrentLineNumber(parser_.get())),
            static_cast<int>(XML_GetCurrentColumnNumber(parser_.get())) + 1};
  }
  void Refuse(std::string message) {
    if (!outline_.fault) outline_.fault = {spot(), std::move(message)};
    XML_StopParser(parser_.get(), XML_FALSE);
  }
  void Blank(std::size_t begin, std::size_t end) {
    std::replace_if(
        outline_.text.data() + begin, outline_.text.data() + end,
        [](char each) { return each != '\n'; }, ' ');
  }
  static std::string Attribute(const char** attributes, std::string_view name) {
    for (; *attributes != nullptr; attributes += 2) {
      if (XmlName(attributes[0]).local == name) return attributes[1];
    }
    return "";
  }

  void Start(XmlName name, const char** attributes) {
    const bool is_operand = !operands_.empty() && operands_.back() >= 0;
    if (is_operand && ++operands_.back() > kMostOperands)
      Refuse(Cat("an operator may have at most ", kMostOperands, " operands"));
    operands_.push_back(name.space.ends_with("MathML ") ? 0 : -1);
    if (std::ssize(operands_) > limits_.expression_depth + kDepthOfFormulas) {
      return Refuse(std::string(base::OverLimit("the nesting of the XML", limits_.expression_depth,
                                                "--max-expression-depth")
                                    .message()));
    }
    if (skipped_depth_ > 0) return;
    if (XML_GetSpecifiedAttributeCount(parser_.get()) > 2 * kMostAttributes)
      return Refuse(Cat("an element may have at most ", kMostAttributes, " attributes"));
    if (operands_.size() == 1) return StartDocument(name, attributes);
    if (name.local == "notes" || name.local == "annotation" || name.local == "annotation-xml") {
      skipped_depth_ = operands_.size();
      skipped_from_ = XML_GetCurrentByteIndex(parser_.get());
      skipped_tag_ = XML_GetCurrentByteCount(parser_.get());
      return;
    }
    if (name.local == "cn") StartNumber(attributes);
    if (name.local == "sep" && number_) EndPartOfNumber();
    if (name.package() == "fbc" && (name.local == "objective" || name.local == "fluxBound"))
      return Refuse(RefusalOfPackage("fbc"));
    if (name.local == "reaction" && !Attribute(attributes, "upperFluxBound").empty())
      return Refuse(RefusalOfPackage("fbc"));
    if (name.local == "model" || name.local == "modelDefinition" ||
        name.local == "externalModelDefinition")
      StartModel(name, attributes);
    if (model_ == nullptr) return;
    ++model_->elements;
    if (name.local == "submodel")
      model_->submodels.push_back({Attribute(attributes, "modelRef"), spot()});
  }

  void StartDocument(XmlName name, const char** attributes) {
    if (name.local != "sbml") {
      return Refuse(
          Cat("this is XML, but not SBML: its outermost element is ", Quoted(name.local)));
    }
    if (Attribute(attributes, "level") == "1")
      return Refuse("SBML level 1 is not supported; convert the file to level 2 or 3");
    for (; *attributes != nullptr; attributes += 2) {
      const XmlName key(attributes[0]);
      const std::string_view value = attributes[1];
      if (key.local == "required" && (value == "true" || value == "1") && key.package() != "comp")
        return Refuse(RefusalOfPackage(key.package().empty() ? key.space : key.package()));
    }
  }

  void StartModel(XmlName name, const char** attributes) {
    const auto [entry, is_new] = outline_.models.try_emplace(Attribute(attributes, "id"));
    if (!is_new) return Refuse(Cat("there is already a model with the id ", Quoted(entry->first)));
    model_ = &entry->second;
    model_->spot = spot();
    if (name.local == "model") outline_.main = entry->first;
    if (name.local != "externalModelDefinition") return;
    model_->source = Attribute(attributes, "source");
    model_->id_at_source = Attribute(attributes, "modelRef");
  }

  void StartNumber(const char** attributes) {
    if (const std::string base = Attribute(attributes, "base"); !base.empty() && base != "10")
      return Refuse("only numbers to the base 10 are supported");
    const std::string type = Attribute(attributes, "type");
    number_ = {operands_.size(), type == "integer" || type == "rational"};
  }

  // libSBML would read as far as it can, and take 1,5 for 1.
  void EndPartOfNumber() {
    const std::string part(absl::StripAsciiWhitespace(number_->part));
    double value = 0;
    const bool is_number = absl::SimpleAtod(part, &value);
    const bool is_whole = value == std::floor(value) && part.find_first_of("eE") == part.npos;
    if (!is_number || (number_->is_whole && !is_whole))
      Refuse(Cat(Quoted(part), " is not a ", number_->is_whole ? "whole " : "", "number"));
    number_ = {number_->depth, /*is_whole=*/true};
  }

  void End() {
    if (number_ && operands_.size() == number_->depth) {
      EndPartOfNumber();
      number_.reset();
    }
    if (operands_.size() == skipped_depth_ && !outline_.fault) {
      // An element with no end tag ends with its start tag.
      const std::size_t tag = XML_GetCurrentByteCount(parser_.get());
      Blank(skipped_from_,
            tag == 0 ? skipped_from_ + skipped_tag_ : XML_GetCurrentByteIndex(parser_.get()) + tag);
      skipped_depth_ = 0;
    }
    operands_.pop_back();
  }

  Outline& outline_;
  const base::Limits& limits_;
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_{
      XML_ParserCreateNS("UTF-8", ' '), XML_ParserFree};
  std::vector<int> operands_;  // So far, of each open element. -1 outside formulas.
  int namespaces_ = 0;
  Outline::Model* model_ = nullptr;
  std::optional<Number> number_;
  // Of the note or annotation that is open.
  std::size_t skipped_depth_ = 0;
  std::size_t skipped_from_ = 0;
  std::size_t skipped_tag_ = 0;
};

}  // namespace

std::string XmlText(std::string_view content) {
  std::string text = encoding::DecodeFile(content);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  return text;
}

// YAML may start with the merge key "<<".
bool IsXml(std::string_view content) {
  constexpr std::size_t kOpening = 1024;
  const std::string opening = XmlText(content.substr(0, kOpening));
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(opening);
  return text.size() > 1 && text[0] == '<' &&
         (text[1] == '?' || text[1] == '!' || absl::ascii_isalpha(text[1]));
}

Outline OutlineOf(std::string text, const base::Limits& limits) {
  Outline outline{.text = std::move(text)};
  Outliner(outline, limits).Run();
  return outline;
}

}  // namespace malkus::sbml
