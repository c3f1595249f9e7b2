#include "server/io/sbml/document.h"

#include <sbml/SBMLTypes.h>
#include <sbml/conversion/ConversionProperties.h>
#include <sbml/packages/comp/util/SBMLResolver.h>
#include <sbml/packages/comp/util/SBMLResolverRegistry.h>
#include <sbml/packages/comp/util/SBMLUri.h>
#include <sbml/packages/comp/validator/CompSBMLError.h>

#include <algorithm>
#include <memory>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "server/engine/expr/text.h"
#include "server/io/sbml/flattening.h"
#include "server/io/sbml/lower.h"
#include "server/io/sbml/remarks.h"

namespace malkus::sbml {
namespace {

// libSBML knows a file by this and its number.
constexpr std::string_view kScheme = "file:";

// Faults in what changes no value are let pass, since published models have many.
bool Matters(const SBMLError& error) {
  static constexpr unsigned kHarmless[] = {
      InvalidMetaidSyntax,   InvalidSBOTermSyntax,     InvalidUnitIdSyntax,
      InvalidUnitKind,       AllowedAttributesOnUnit,  EmptyListElement,
      EmptyListInReaction,   EmptyListInKineticLaw,    EmptyListOfUnits,
      EmptyUnitListElement,  CelsiusNoLongerValid,     CompModelFlatteningFailed,
      IncorrectOrderInModel, IncorrectOrderInReaction, IncorrectOrderInKineticLaw,
      IncorrectOrderInEvent};
  const bool is_ours =
      error.getPackage() == "core" || error.getPackage() == "comp" || error.getPackage().empty();
  return error.getSeverity() >= LIBSBML_SEV_ERROR && is_ours &&
         std::ranges::count(kHarmless, error.getErrorId()) == 0;
}

// libSBML quotes the rule at length, cites the specification, and may then say what it found.
std::string MessageOf(const SBMLError& error) {
  std::string message = error.getMessage();
  const std::size_t citation = message.find("\nReference: ");
  const std::size_t finding = message.find('\n', citation == message.npos ? 0 : citation + 1);
  std::string found = finding == message.npos ? "" : message.substr(finding);
  message.resize(std::min(citation, message.size()));
  absl::RemoveExtraAsciiWhitespace(&found);
  absl::RemoveExtraAsciiWhitespace(&message);
  return expr::Cat("this is not valid SBML: ", found.empty() ? message : found);
}

void ReportErrors(const SBMLDocument& document, int file, Remarks& remarks) {
  for (unsigned i = 0; i < document.getNumErrors(); ++i) {
    const SBMLError& error = *document.getError(i);
    if (Matters(error)) remarks.Error(file, error.getLine(), error.getColumn(), MessageOf(error));
  }
}

std::unique_ptr<SBMLDocument> ParseDocument(const Request& request, int file) {
  const std::string text =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + request.files(file).text();
  std::unique_ptr<SBMLDocument> document(readSBMLFromString(text.c_str()));
  document->setLocationURI(expr::Cat(kScheme, file));
  if (file == 0) return document;
  for (SBase* const each : ElementsOf(*document)) Remarks::SetFile(*each, request.files(file));
  return document;
}

// Finds external models among the request's files.
class SentFiles final : public SBMLResolver {
 public:
  SentFiles(const Request& request, const FlatteningMends& mends)
      : request_(request), mends_(mends) {}

  SBMLResolver* clone() const override { return new SentFiles(request_, mends_); }
  SBMLDocument* resolve(const std::string& uri, const std::string& base) const override {
    const int file = Find(uri, base);
    if (file < 0) return nullptr;
    std::unique_ptr<SBMLDocument> document = ParseDocument(request_, file);
    mends_.Mend(*document);
    return document.release();
  }
  SBMLUri* resolveUri(const std::string& uri, const std::string& base) const override {
    const int file = Find(uri, base);
    return file < 0 ? nullptr : new SBMLUri(expr::Cat(kScheme, file));
  }

 private:
  int NumberIn(const std::string& uri) const {
    int file = -1;
    const bool is_number =
        uri.starts_with(kScheme) && absl::SimpleAtoi(uri.substr(uri.find_last_of(":/") + 1), &file);
    return is_number && file < request_.files_size() ? file : -1;
  }
  int Find(const std::string& uri, const std::string& base) const {
    for (const Request::Source& source : request_.files(std::max(NumberIn(base), 0)).sources()) {
      if (source.written() == uri) return source.file();
    }
    return NumberIn(uri);
  }

  const Request& request_;
  const FlatteningMends& mends_;
};

void FlattenHierarchy(SBMLDocument& document, const Request& request, FlatteningMends& mends,
                      Remarks& remarks) {
  mends.Survey(document, /*is_outermost=*/true);
  if (mends.is_beyond_mending()) {
    return remarks.Error(document, "",
                         "a timeConversionFactor is not supported beside a submodel's function "
                         "that has time, delay or rateOf in it");
  }
  mends.Mend(document);
  // libSBML's own resolver would open paths.
  SBMLResolverRegistry& registry = SBMLResolverRegistry::getInstance();
  while (registry.getNumResolvers() > 0) registry.removeResolver(0);
  const SentFiles files(request, mends);
  registry.addResolver(&files);
  ConversionProperties properties;
  properties.addOption("flatten comp", true);
  properties.addOption("performValidation", false);
  properties.addOption("abortIfUnflattenable", "none");
  document.getErrorLog()->clearLog();
  const bool is_flat = document.convert(properties) == LIBSBML_OPERATION_SUCCESS;
  registry.removeResolver(0);
  if (is_flat) FlatteningMends::Finish(document);
  ReportErrors(document, 0, remarks);
  if (!is_flat && !remarks.failed())
    remarks.Error(document, "", "libSBML cannot flatten the submodels, and does not say why");
}

}  // namespace

Translation Translate(const Request& request) {
  Translation translation;
  Remarks remarks(request, translation);
  const std::unique_ptr<SBMLDocument> document = ParseDocument(request, 0);
  ReportErrors(*document, 0, remarks);
  FlatteningMends mends;
  for (int file = 1; file < request.files_size(); ++file) {
    const std::unique_ptr<SBMLDocument> external = ParseDocument(request, file);
    ReportErrors(*external, file, remarks);
    mends.Survey(*external, /*is_outermost=*/false);
  }
  if (!remarks.failed() && document->getModel() == nullptr)
    remarks.Error(*document, "", "the file holds no model");
  if (!remarks.failed() && request.is_hierarchy())
    FlattenHierarchy(*document, request, mends, remarks);
  if (remarks.failed()) return translation;
  const v1::Model model = Lower(*document->getModel(), remarks);
  if (!remarks.failed()) translation.set_model(model.SerializeAsString());
  return translation;
}

}  // namespace malkus::sbml
