#include "server/io/sbml/flattening.h"

#include <sbml/SBMLTypes.h>
#include <sbml/packages/comp/sbml/SBaseRef.h>
#include <sbml/packages/comp/sbml/Submodel.h>

#include <memory>

#include "server/io/sbml/symbols.h"

namespace malkus::sbml {
namespace {

constexpr std::string_view kLocalSuffix = "__local_parameter";
constexpr char kRateOf[] = "__rate_of";

bool IsOfTime(const ASTNode& node) {
  return node.getType() == AST_NAME_TIME || node.getType() == AST_FUNCTION_DELAY ||
         node.getType() == AST_FUNCTION_RATE_OF;
}

// rateOf(x) becomes rateOf(x)/rateOf(time), whose time libSBML does convert. But it skips a formula
// where rateOf has anything but an id, so for now these are plain calls.
void DisguiseRates(ASTNode& node) {
  for (unsigned i = 0; i < node.getNumChildren(); ++i) DisguiseRates(*node.getChild(i));
  if (node.getType() != AST_FUNCTION_RATE_OF || node.getNumChildren() != 1) return;
  ASTNode quotient(AST_DIVIDE);
  for (ASTNode* const operand : {node.getChild(0)->deepCopy(), new ASTNode(AST_NAME_TIME)}) {
    auto* const call = new ASTNode(AST_FUNCTION);
    call->setName(kRateOf);
    call->addChild(operand);
    quotient.addChild(call);
  }
  node = quotient;
}

void RevealRates(ASTNode& node) {
  for (unsigned i = 0; i < node.getNumChildren(); ++i) RevealRates(*node.getChild(i));
  if (node.getType() == AST_FUNCTION && NameIn(node) == kRateOf) node.setType(AST_FUNCTION_RATE_OF);
}

// libSBML gives it only as a constant. Null if there is none.
ASTNode* FormulaOf(const SBase& element) { return const_cast<ASTNode*>(element.getMath()); }

// The model, reaction or kinetic law whose list holds the element.
SBase* OwnerOf(SBase& element) { return element.getParentSBMLObject()->getParentSBMLObject(); }

}  // namespace

std::vector<SBase*> ElementsOf(SBase& parent) {
  const std::unique_ptr<List> list(parent.getAllElements());
  std::vector<SBase*> elements;
  while (list != nullptr && list->getSize() > 0)
    elements.push_back(static_cast<SBase*>(list->remove(0)));
  return elements;
}

void FlatteningMends::Survey(SBMLDocument& document, bool is_outermost) {
  for (SBase* const each : ElementsOf(document)) {
    if (const auto* reference = dynamic_cast<const SBaseRef*>(each)) {
      if (reference->isSetMetaIdRef()) named_metaids_.insert(reference->getMetaIdRef());
    } else if (const auto* submodel = dynamic_cast<const Submodel*>(each)) {
      converts_time_ = converts_time_ || submodel->isSetTimeConversionFactor();
    } else if (dynamic_cast<const FunctionDefinition*>(each) != nullptr && each->isSetMath() &&
               !(is_outermost && OwnerOf(*each) == document.getModel())) {
      has_timed_function_ = has_timed_function_ || HasNode(*each->getMath(), IsOfTime);
    }
  }
}

void FlatteningMends::Mend(SBMLDocument& document) const {
  for (SBase* const each : ElementsOf(document)) {
    if (converts_time_ && FormulaOf(*each) != nullptr) DisguiseRates(*FormulaOf(*each));
    if (auto* const species = dynamic_cast<Species*>(each)) {
      const auto& model = static_cast<const Model&>(*OwnerOf(*species));
      if (model.isSetConversionFactor() && !species->isSetConversionFactor())
        species->setConversionFactor(model.getConversionFactor());
    }
    // One that is deleted or replaced must keep its id, which then stands for another element.
    if (dynamic_cast<const LocalParameter*>(each) == nullptr ||
        named_metaids_.contains(each->getMetaId()) || !ElementsOf(*each).empty())
      continue;
    const std::string id = each->getId();
    each->setId(id + std::string(kLocalSuffix));
    if (ASTNode* const law = FormulaOf(*OwnerOf(*each))) law->renameSIdRefs(id, each->getId());
  }
}

void FlatteningMends::Finish(SBMLDocument& flat) {
  for (SBase* const each : ElementsOf(flat)) {
    if (ASTNode* const formula = FormulaOf(*each)) RevealRates(*formula);
  }
}

std::string_view LocalIdOf(const SBase& parameter) {
  std::string_view id = parameter.getId();
  if (id.ends_with(kLocalSuffix)) id.remove_suffix(kLocalSuffix.size());
  return id;
}

}  // namespace malkus::sbml
