#include "server/language/plan/plan.h"

#include <algorithm>

#include "server/base/poll.h"
#include "server/language/plan/formulas.h"
#include "server/language/plan/module_planner.h"
#include "server/language/plan/wiring.h"
#include "server/language/read/builtins.h"
#include "server/language/read/load.h"

namespace malkus::language {
namespace {

bool HasBody(const v1::Component& component) {
  return component.inputs_size() + component.outputs_size() + component.odes_size() +
                 component.ports_size() + component.children_size() + component.events_size() +
                 component.unknowns_size() + component.equations_size() + component.updates_size() +
                 component.directed_wires_size() + component.variable_wires_size() >
             0 ||
         component.has_clock() || component.has_mpc() || component.has_variables();
}

// Plans each component after its children, and holds the whole to the limits.
class TreePlanner {
 public:
  TreePlanner(Plans& plans, Diagnostics& diagnostics) : plans_(plans), diagnostics_(diagnostics) {}

  void Run(const v1::Model& model) {
    const Module& module = PlanModule(model, "", 0, plans_, diagnostics_);
    const Plan* root = PlanOutermost(module, model.root(), "", /*in_copy=*/false);
    if (root != nullptr) {
      Totals whole = root->totals;
      Add(whole, module.totals, 0);
      CheckTotals(whole, {&model.root()}, "");
    }
    // Faults in what nothing uses are still faults. It may have been written for a copy.
    // NOLINTNEXTLINE(modernize-loop-convert): a standard block adds its module meanwhile.
    for (std::size_t i = 0; i < plans_.modules.size(); ++i) {
      const Module& each = plans_.modules[i];
      if (each.is_standard) continue;
      const auto check = [&](const v1::Component& component, const std::string& path) {
        if (!planned_.contains({&component, false}))
          PlanOutermost(each, component, path, /*in_copy=*/true);
      };
      check(each.model->root(), each.model->name());
      for (const v1::Component& submodel : each.model->submodels())
        check(submodel, submodel.name());
    }
    if (diagnostics_.halted()) return;
    plans_.root = root;
    for (const Plan& plan : plans_.components) WarnOfSlips(plan);
    for (const Port& parameter : module.parameters.list) {
      if (parameter.read || diagnostics_.failed()) continue;
      diagnostics_.Warning(parameter.place, parameter.name, "nothing uses this parameter");
    }
  }

 private:
  // A model's root, or a submodel.
  const Plan* PlanOutermost(const Module& module, const v1::Component& component,
                            const std::string& path, bool in_copy) {
    if (!component.use().empty() || !component.replicate().empty() ||
        component.with_size() + component.forward_size() > 0) {
      diagnostics_.Error({&component}, path,
                         "only a child can have use, with, forward or replicate");
    }
    return PlanComponent(module, component, path, in_copy);
  }

  const Plan* PlanComponent(const Module& module, const v1::Component& component,
                            const std::string& path, bool in_copy) {
    if (diagnostics_.halted()) return nullptr;
    const auto known = planned_.find({&component, in_copy});
    const int depth = static_cast<int>(stack_.size()) +
                      (known == planned_.end() ? 0 : known->second->totals.depth);
    if (depth > diagnostics_.limits().component_depth) {
      diagnostics_.Error(
          {&component}, path,
          diagnostics_.OverLimit(Limit::kComponentDepth, "the nesting of components"));
      return nullptr;
    }
    if (known != planned_.end()) return known->second;
    Plan& plan = plans_.components.emplace_back(
        Plan{.component = &component,
             .module = &module,
             .path = path,
             .in_copy = in_copy,
             .incomplete = module.incomplete || diagnostics_.IsIncomplete(&component)});
    stack_.push_back(&component);
    for (const v1::Component& child : component.children()) AddChild(plan, child);
    if (component.has_mpc()) FindPredictingModel(plan, component);
    stack_.pop_back();
    if (diagnostics_.halted()) return nullptr;
    PlanWiring(plan, plans_, diagnostics_);
    Total(plan);
    planned_[{&component, in_copy}] = &plan;
    return &plan;
  }

  void FindPredictingModel(Plan& plan, const v1::Component& component) {
    plan.prediction = &plans_.predictions.emplace_back();
    const std::string& name = component.mpc().model();
    ChildPlan& model = plan.prediction->model = {.component = &component, .name = name};
    if (!name.empty()) Find(name, model, *plan.module, JoinPath(plan.path, "mpc"), false);
  }

  void AddChild(Plan& parent, const v1::Component& component) {
    base::Poll();
    const std::string& name = component.name();
    if (diagnostics_.halted()) return;
    if (!CheckComponentName(name, &component, parent.path, diagnostics_)) {
      parent.incomplete = true;
      return;
    }
    if (!parent.child_numbers.emplace(name, parent.children.size()).second) {
      return diagnostics_.Error({&name}, parent.path,
                                Cat("there is already a child called ", Quoted(name)));
    }
    ChildPlan child{.component = &component, .name = name};
    const std::string path = JoinPath(parent.path, name);
    const bool in_copy = parent.in_copy || !component.replicate().empty();
    if (component.use().empty()) {
      child.plan = PlanComponent(*parent.module, component, path, in_copy);
    } else {
      Use(child, *parent.module, path, in_copy);
    }
    parent.children.push_back(std::move(child));
  }

  void Use(ChildPlan& child, const Module& module, const std::string& path, bool in_copy) {
    const std::string& use = child.component->use();
    if (HasBody(*child.component)) {
      diagnostics_.Error(
          {&use}, path,
          "beside `use`, a child may have only with, forward, replicate, initial and "
          "description; give values to its inputs under `with`");
    }
    Find(use, child, module, path, in_copy);
  }

  // The name leads through imports, as in lib.parts.motor.
  void Find(const std::string& use, ChildPlan& child, const Module& module, const std::string& path,
            bool in_copy) {
    const Module* owner = &module;
    std::string_view name = use;
    for (std::size_t dot = 0; (dot = name.find('.')) != name.npos; name.remove_prefix(dot + 1)) {
      const auto import = owner->imports.find(name.substr(0, dot));
      if (import == owner->imports.end()) break;
      owner = import->second;
    }
    const auto import = owner->imports.find(name);
    const auto submodel = owner->submodels.find(name);
    const bool sees_blocks = owner == &module && !module.submodels.contains("std");
    child.imported = owner != &module || submodel == owner->submodels.end();
    if (submodel != owner->submodels.end()) {
      if (!UsesItself(*submodel->second, use, path))
        child.plan = PlanOutermost(*owner, *submodel->second, path, in_copy);
    } else if (const Module* whole = import != owner->imports.end() ? import->second
                                     : sees_blocks                  ? Block(use)
                                                                    : nullptr) {
      child.plan = PlanOutermost(*whole, whole->model->root(), path, in_copy);
    } else if (!owner->incomplete && !diagnostics_.halted()) {
      diagnostics_.Error({&use}, path, NoSuchComponent(use, name, *owner, sees_blocks));
    }
  }

  // Null if there is no standard block of that name.
  const Module* Block(const std::string& name) {
    if (!name.starts_with(kBlockPrefix)) return nullptr;
    const auto [block, is_new] = blocks_.try_emplace(name);
    if (!is_new) return block->second;
    v1::Model& model = plans_.blocks.emplace_back();
    if (!LoadBuiltin(name, model, diagnostics_)) return nullptr;
    diagnostics_.MarkStandard(&model);
    PlanModule(model, name, 0, plans_, diagnostics_);
    plans_.modules.back().is_standard = true;
    return block->second = &plans_.modules.back();
  }

  // `name` is the end of `use`, which the module lacks.
  static std::string NoSuchComponent(std::string_view use, std::string_view name,
                                     const Module& module, bool sees_blocks) {
    const std::string_view prefix = use.substr(0, use.size() - name.size());
    const bool means_block = use.starts_with(kBlockPrefix);
    Nearest nearest(use);
    const v1::Model& model = *module.model;
    for (const v1::Component& each : model.submodels()) nearest.Consider(Cat(prefix, each.name()));
    for (const v1::Import& each : model.imports()) nearest.Consider(Cat(prefix, each.name()));
    for (const Builtin& each : Builtins()) {
      if (!sees_blocks || !each.name.starts_with(kBlockPrefix)) continue;
      if (means_block) nearest.Consider(each.name);
      if (each.name == Cat(kBlockPrefix, use) && nearest.likely().empty())
        return Cat("there is no submodel or import ", Quoted(use), "; did you mean ",
                   Quoted(each.name), "?");
    }
    return Cat(means_block && sees_blocks ? "there is no standard block "
                                          : "there is no submodel or import ",
               Quoted(use),
               means_block && !sees_blocks ? "; the model's own \"std\" hides the standard blocks"
                                           : nearest.Hint());
  }

  bool UsesItself(const v1::Component& submodel, const std::string& use, const std::string& path) {
    auto each = std::ranges::find(stack_, &submodel);
    if (each == stack_.end()) return false;
    std::string cycle;
    for (; each != stack_.end(); ++each) cycle += (*each)->name() + " -> ";
    diagnostics_.Error({&use}, path,
                       diagnostics_.OverLimit(Limit::kComponentDepth,
                                              Cat("the submodel ", Quoted(use), " uses itself (",
                                                  cycle, use, "), so its nesting")));
    return true;
  }

  static void Add(Totals& sum, const Totals& part, std::int64_t prefix_bytes) {
    sum.size = std::min(kHuge, sum.size + part.size);
    sum.nodes = std::min(kHuge, sum.nodes + part.nodes);
    sum.paths = std::min(kHuge, sum.paths + part.paths);
    sum.path_bytes = std::min(kHuge, sum.path_bytes + part.path_bytes + prefix_bytes * part.paths);
  }

  void Total(Plan& plan) {
    Totals& totals = plan.totals;
    totals.size = 1;
    totals.paths =
        1 + std::ssize(plan.ports.list) + std::ssize(plan.events) + std::ssize(plan.equations);
    for (const Port& port : plan.ports.list) {
      ++(port.kind == Port::Kind::kInput ? totals.nodes : totals.size);
      totals.path_bytes += std::ssize(port.name);
    }
    for (const ChildPlan& child : plan.children) {
      if (child.plan == nullptr) continue;
      Add(totals, child.plan->totals, std::ssize(child.name) + 1);
      if (child.imported) Add(totals, child.plan->module->totals, std::ssize(child.name) + 1);
      totals.depth = std::max(totals.depth, child.plan->totals.depth + 1);
    }
    CheckTotals(totals, {plan.component}, plan.path);
  }

  void CheckTotals(const Totals& totals, const Place& place, const std::string& path) {
    // Paths repeat their parents' names, so they can outgrow the text that they came from.
    constexpr int kPathBytesForOneOfText = 16;
    const base::Limits& limits = diagnostics_.limits();
    const auto refuse = [&](Limit limit, std::string_view what) {
      if (!diagnostics_.halted())
        diagnostics_.Error(place, path, diagnostics_.OverLimit(limit, what));
    };
    if (totals.size > limits.model_size)
      refuse(Limit::kSize, "the number of components, variables and outputs");
    if (totals.nodes > limits.expression_nodes)
      refuse(Limit::kNodes,
             "the number of expression nodes, with functions and submodels written out,");
    if (totals.path_bytes / kPathBytesForOneOfText > limits.model_bytes)
      refuse(Limit::kBytes, "a sixteenth of the length of all the model's paths");
  }

  // Someone may expect the copies to share the one variable, and their rates to add up.
  void WarnOfJoinsWithCopies(const Plan& plan) {
    std::vector<const ChildPlan*> copies(plan.ports.list.size());
    for (const ChildPlan& child : plan.children) {
      for (const ChildPlan::Join& join : child.joins) {
        if (child.replicate != nullptr) copies[join.parent_port] = &child;
      }
    }
    for (const ChildPlan& child : plan.children) {
      for (const ChildPlan::Join& join : child.joins) {
        if (child.replicate != nullptr || copies[join.parent_port] == nullptr) continue;
        const Port& port = plan.ports.list[join.parent_port];
        diagnostics_.Warning(
            port.place, JoinPath(plan.path, port.name),
            Cat("this variable has an element for each copy of ",
                Quoted(copies[join.parent_port]->name), ", and so has that of ", Quoted(child.name),
                "; for one value that all copies share, feed it in and sum their outputs"));
      }
    }
  }

  void WarnOfSlips(const Plan& plan) {
    WarnOfJoinsWithCopies(plan);
    for (const Port& port : plan.ports.list) {
      const auto warn = [&](const std::string& message) {
        diagnostics_.Warning(port.place, JoinPath(plan.path, port.name), message);
      };
      if (port.kind == Port::Kind::kInput && !port.read && !diagnostics_.failed())
        warn("nothing uses this input");
      if (plan.module->parameters.Find(port.name) >= 0)
        warn("this port hides the parameter of that name");
      if (port.name == plan.module->time) warn("this port hides time, which has the same name");
      if (plan.in_copy && (port.name == "index" || port.name == "count")) {
        warn(Cat("this port hides the ", port.name, " of the copies"));
      }
    }
  }

  Plans& plans_;
  Diagnostics& diagnostics_;
  absl::flat_hash_map<std::pair<const v1::Component*, bool>, const Plan*> planned_;
  std::vector<const v1::Component*> stack_;
  absl::flat_hash_map<std::string, const Module*> blocks_;
};

}  // namespace

std::unique_ptr<Plans> MakePlans(const v1::Model& model, Diagnostics& diagnostics) {
  auto plans = std::make_unique<Plans>();
  TreePlanner(*plans, diagnostics).Run(model);
  return plans;
}

}  // namespace malkus::language
