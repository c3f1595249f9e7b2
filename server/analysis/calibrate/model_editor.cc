#include "server/analysis/calibrate/model_editor.h"

#include <algorithm>
#include <string_view>

#include "server/base/poll.h"
#include "server/engine/expr/text.h"

namespace malkus::calibrate {
namespace {

// Null if there is none.
template <typename Named>
Named* FindNamed(google::protobuf::RepeatedPtrField<Named>& list, std::string_view name) {
  const auto found =
      std::ranges::find_if(list, [&](const Named& each) { return each.name() == name; });
  return found == list.end() ? nullptr : &*found;
}

// For the child's own copy of what it uses.
std::string NameOfCopy(v1::Model& module, const v1::Component& child) {
  constexpr std::size_t kLongestStem = 150;  // Leaves room within a name's 200 bytes.
  std::string stem = child.use().substr(child.use().rfind('.') + 1) + "_of_" + child.name();
  if (stem.size() > kLongestStem) stem = "copy";
  std::string name = stem;
  for (int number = 2; FindNamed(*module.mutable_submodels(), name) != nullptr ||
                       FindNamed(*module.mutable_imports(), name) != nullptr;
       ++number) {
    base::Poll();
    name = expr::Cat(stem, "_", number);
  }
  return name;
}

}  // namespace

ModelEditor::ModelEditor(v1::Model& model, const language::Network& network)
    : network_(network),
      parents_(network.instances.size(), language::kNone),
      parts_(network.instances.size()) {
  parts_[0] = {&model, model.mutable_root()};
  for (int number = 0; const language::Instance& instance : network.instances) {
    std::fill_n(parents_.begin() + instance.first_child, instance.plan->children.size(), number++);
    ++users_[instance.plan->component];
    if (instance.owns_parameters) ++users_[instance.plan->module];
  }
}

v1::Component& ModelEditor::Entry(int instance) {
  if (instance == 0) return Body(0);
  const int parent = Parent(instance);
  return *Body(parent).mutable_children(instance - network_.instances[parent].first_child);
}

ModelEditor::Parts ModelEditor::Own(int instance) {
  base::Poll();
  Parts& parts = parts_[instance];
  if (parts.body != nullptr) return parts;
  v1::Component& entry = Entry(instance);
  v1::Model& module = Module(Parent(instance));
  const language::Plan& plan = *network_.instances[instance].plan;
  if (entry.use().empty()) return parts = {&module, &entry};
  if (network_.instances[instance].owns_parameters) return parts = OwnImport(plan, module, entry);
  if (users_[plan.component]-- > 1) {
    entry.set_use(NameOfCopy(module, entry));
    v1::Component& copy = *module.add_submodels() = *plan.component;
    copy.set_name(entry.use());
  }
  return parts = {&module, FindNamed(*module.mutable_submodels(), entry.use())};
}

ModelEditor::Parts ModelEditor::OwnImport(const language::Plan& plan, v1::Model& importer,
                                          v1::Component& entry) {
  const v1::Model& original = *plan.module->model;
  const bool uses_root = plan.component == &original.root();
  // A standard block is in no list of imports yet.
  if (users_[plan.module]-- > 1 || plan.module->is_standard) {
    const std::string name = NameOfCopy(importer, entry);
    v1::Import& copy = *importer.add_imports();
    copy.set_name(name);
    *copy.mutable_model() = original;
    entry.set_use(uses_root ? name : name + "." + plan.component->name());
  }
  // The name leads through imports, as in lib.parts.motor.
  v1::Model* module = &importer;
  for (std::string_view rest = entry.use();; rest.remove_prefix(rest.find('.') + 1)) {
    const bool is_last = rest.find('.') == rest.npos;
    if (is_last && !uses_root) return {module, FindNamed(*module->mutable_submodels(), rest)};
    module = FindNamed(*module->mutable_imports(), rest.substr(0, rest.find('.')))->mutable_model();
    if (is_last) return {module, module->mutable_root()};
  }
}

}  // namespace malkus::calibrate
