#include "server/language/plan/module_planner.h"

#include <algorithm>
#include <cmath>

#include "server/engine/expr/syntax/functions.h"
#include "server/language/format.h"
#include "server/language/plan/formulas.h"
#include "server/language/plan/order.h"

namespace malkus::language {
namespace {

class ModulePlanner {
 public:
  ModulePlanner(const v1::Model& model, const std::string& path, Plans& plans,
                Diagnostics& diagnostics)
      : model_(model),
        path_(path),
        plans_(plans),
        diagnostics_(diagnostics),
        module_(plans.modules.emplace_back()),
        formulas_(plans, module_, diagnostics) {}

  const Module& Run(int depth) {
    module_.model = &model_;
    module_.incomplete = diagnostics_.IsIncomplete(&model_);
    module_.time = model_.time().empty() ? "t" : std::string_view(model_.time());
    if (model_.format() > kFormat)
      diagnostics_.Error({&model_}, path_, NewerFormat(model_.format()));
    if (!model_.time().empty()) CheckName(model_.time(), "time", path_, diagnostics_);
    DeclareParameters();
    DeclareTables();
    DeclareFunctions();
    DefineFunctions();
    DefineParameters();
    DeclareComponents(depth);
    return module_;
  }

 private:
  void Repeated(const std::string& name, std::string_view what) {
    diagnostics_.Error({&name}, path_, Cat("there is already ", what, " called ", Quoted(name)));
  }

  void DeclareParameters() {
    Ports& parameters = module_.parameters;
    for (const v1::Definition& definition : model_.parameters()) {
      const std::string& name = definition.name();
      if (!CheckName(name, "a parameter", path_, diagnostics_)) continue;
      if (name == module_.time) {
        diagnostics_.Error({&name}, path_,
                           Cat(Quoted(name), " is the name of time; `time` gives it another"));
      } else if (!parameters.numbers.emplace(name, parameters.list.size()).second) {
        Repeated(name, "a parameter");
      } else {
        parameters.list.push_back({.kind = Port::Kind::kParameter,
                                   .name = name,
                                   .place = {&name},
                                   .origin = Origin::kDefinition});
        parameter_definitions_.push_back(&definition);
      }
    }
  }

  void DefineParameters() {
    for (std::size_t i = 0; i < parameter_definitions_.size(); ++i) {
      Port& parameter = module_.parameters.list[i];
      Formula& formula = formulas_.Make(*parameter_definitions_[i], {path_, parameter.name});
      Resolve(formula, {}, parameter.name, "a parameter may read only time and other parameters");
      parameter.formula = &formula;
      module_.totals.nodes = std::min(kHuge, module_.totals.nodes + formula.nodes);
      module_.totals.path_bytes += std::ssize(parameter.name);
    }
    module_.totals.paths = std::ssize(parameter_definitions_);
  }

  void Resolve(Formula& formula, const NameNumbers& arguments, std::string_view owner,
               std::string_view rule) {
    for (std::size_t i = 0; i < formula.names.size(); ++i) {
      const auto& [name, offset] = formula.syntax.names[i];
      const auto argument = arguments.find(name);
      formula.names[i] = argument == arguments.end()
                             ? FindShared(module_, name)
                             : Reference{Reference::Kind::kArgument, argument->second};
      if (formula.names[i].kind != Reference::Kind::kInvalid || module_.incomplete ||
          diagnostics_.halted())
        continue;
      Nearest nearest(name);
      for (const auto& [each, number] : arguments) nearest.Consider(each);
      ConsiderShared(module_, nearest);
      diagnostics_.Error(formula.At(offset), JoinPath(path_, owner),
                         Cat("unknown name ", Quoted(name),
                             nearest.likely().empty() ? Cat("; ", rule) : nearest.Hint()));
    }
  }

  bool DeclareCallee(const std::string& name, Callee callee, std::string_view what) {
    if (!CheckName(name, what, path_, diagnostics_)) return false;
    if (!module_.callees.emplace(name, callee).second) {
      Repeated(name, "a function or table");
      return false;
    }
    if (expr::FindFunction(name) != nullptr) {
      diagnostics_.Warning({&name}, JoinPath(path_, name),
                           "this hides the built-in function of that name");
    }
    return true;
  }

  using Numbers = google::protobuf::RepeatedField<double>;

  static std::string AxisFault(std::string_view name, const Numbers& points, bool ascends) {
    for (int i = 0; i < points.size(); ++i) {
      if (!std::isfinite(points[i])) return Cat("point ", i, " is not finite");
      if (ascends && i > 0 && points[i] <= points[i - 1]) {
        return Cat(name, " must be strictly ascending, but ", points[i], " follows ",
                   points[i - 1]);
      }
    }
    return "";
  }

  static std::string GridFault(const v1::Table& table) {
    if (table.z_size() != table.x_size()) {
      return Cat("z needs a row for each x, but x has ", Counted(table.x_size(), "number"),
                 " and z has ", Counted(table.z_size(), "row"));
    }
    for (int i = 0; i < table.z_size(); ++i) {
      const Numbers& row = table.z(i).values();
      if (row.size() != table.y_size()) {
        return Cat("y has ", Counted(table.y_size(), "number"), " but row ", i, " of z has ",
                   row.size());
      }
      if (!AxisFault("z", row, false).empty()) return Cat("row ", i, " of z is not finite");
    }
    const auto is_vast = [](const Numbers& axis) { return std::abs(axis[0]) > 1e300; };
    return is_vast(table.x()) || is_vast(table.y()) ? "x and y must start within ±1e300" : "";
  }

  static std::string TableFault(const v1::Table& table) {
    const bool is_grid = !table.z().empty();
    if (!table.file().empty())
      return "only a model that is sent as a file can have a data file; give x and y";
    if (!table.columns().empty()) return "`columns` needs a `file`";
    if (!is_grid && table.x_size() != table.y_size()) {
      return Cat("x has ", Counted(table.x_size(), "number"), " but y has ", table.y_size());
    }
    if (table.x().empty() || table.y().empty())
      return "a table needs at least one point, in x and y";
    if (!v1::Interpolation_IsValid(table.interpolate()))
      return "interpolate must be linear or hold";
    std::string fault = AxisFault("x", table.x(), true);
    if (fault.empty()) fault = AxisFault("y", table.y(), is_grid);
    return fault.empty() && is_grid ? GridFault(table) : fault;
  }

  void DeclareTables() {
    for (const v1::Table& table : model_.tables()) {
      const Callee callee{Callee::Kind::kTable, static_cast<int>(module_.tables.size())};
      if (!DeclareCallee(table.name(), callee, "a table")) continue;
      const std::string fault = TableFault(table);
      module_.tables.push_back(fault.empty() ? &table : nullptr);
      if (!fault.empty() && !diagnostics_.IsIncomplete(&table)) {
        diagnostics_.Error({&table.name()}, JoinPath(path_, table.name()), fault);
      }
    }
  }

  void DeclareFunctions() {
    for (const v1::Function& function : model_.functions()) {
      const Callee callee{Callee::Kind::kFunction, static_cast<int>(module_.functions.size())};
      if (!DeclareCallee(function.name(), callee, "a function")) continue;
      module_.functions.push_back(
          {function.name(), {function.arguments().begin(), function.arguments().end()}});
      function_definitions_.push_back(&function);
    }
  }

  void DefineFunctions() {
    std::vector<FunctionPlan>& functions = module_.functions;
    for (std::size_t i = 0; i < functions.size(); ++i) {
      const v1::Function& definition = *function_definitions_[i];
      NameNumbers arguments;
      for (int number = 0; const std::string& name : definition.arguments()) {
        CheckName(name, "an argument", JoinPath(path_, definition.name()), diagnostics_);
        if (!arguments.emplace(name, number++).second) Repeated(name, "an argument");
      }
      functions[i].body = &formulas_.Make(definition.expression(), {path_, definition.name()});
      Resolve(*functions[i].body, arguments, definition.name(),
              "a function may read only its arguments, the parameters and time");
      module_.totals.nodes += std::ssize(functions[i].body->syntax.terms) + 1;
    }
    const auto calls = [&functions](int number, std::vector<int>& called) {
      for (const Callee& callee : functions[number].body->callees) {
        if (callee.kind == Callee::Kind::kFunction) called.push_back(callee.number);
      }
    };
    const auto recursion = [&](std::span<const int> cycle) {
      const FunctionPlan& first = functions[cycle[0]];
      const std::string names =
          CycleText(cycle, [&](int each) { return std::string(functions[each].name); });
      diagnostics_.Error(first.body->place, JoinPath(path_, first.name),
                         Cat("a function may not call itself: ", names));

      return !diagnostics_.halted();
    };
    for (const int number : OrderByNeeds(static_cast<int>(functions.size()), calls, recursion)) {
      FunctionPlan& function = functions[number];
      std::vector<int> called;
      calls(number, called);
      for (const int each : called) {
        // One that has not had its turn closes a cycle. Building that would never end.
        if (functions[each].depth == 0) function.body->valid = false;
        function.depth = std::max(function.depth, functions[each].depth);
      }
      formulas_.CountNodes(*function.body);
      if (++function.depth > diagnostics_.limits().expression_depth && !diagnostics_.halted()) {
        diagnostics_.Error(function.body->place, JoinPath(path_, function.name),
                           diagnostics_.OverLimit(Limit::kExpressionDepth, "the nesting of calls"));
      }
    }
  }

  void DeclareComponents(int depth) {
    for (const v1::Component& submodel : model_.submodels()) {
      if (CheckComponentName(submodel.name(), &submodel, path_, diagnostics_) &&
          !module_.submodels.emplace(submodel.name(), &submodel).second) {
        Repeated(submodel.name(), "a submodel");
      }
    }
    for (const v1::Import& import : model_.imports()) {
      if (diagnostics_.halted()) return;
      const std::string& name = import.name();
      if (!CheckComponentName(name, &import, path_, diagnostics_)) continue;
      if (depth >= diagnostics_.limits().component_depth) {
        diagnostics_.Error(
            {&name}, path_,
            diagnostics_.OverLimit(Limit::kComponentDepth, "the nesting of imports"));
      } else if (module_.submodels.contains(name) || module_.imports.contains(name)) {
        Repeated(name, "a submodel or import");
      } else {
        module_.imports[name] =
            &PlanModule(import.model(), JoinPath(path_, name), depth + 1, plans_, diagnostics_);
      }
    }
  }

  const v1::Model& model_;
  const std::string& path_;
  Plans& plans_;
  Diagnostics& diagnostics_;
  Module& module_;
  FormulaMaker formulas_;
  std::vector<const v1::Definition*> parameter_definitions_;
  std::vector<const v1::Function*> function_definitions_;
};

}  // namespace

const Module& PlanModule(const v1::Model& model, const std::string& path, int depth, Plans& plans,
                         Diagnostics& diagnostics) {
  return ModulePlanner(model, path, plans, diagnostics).Run(depth);
}

Reference FindShared(const Module& module, std::string_view name) {
  if (const int number = module.parameters.Find(name); number >= 0) {
    module.parameters.list[number].read = true;
    return {Reference::Kind::kParameter, number};
  }
  return {name == module.time ? Reference::Kind::kTime : Reference::Kind::kInvalid};
}

void ConsiderShared(const Module& module, Nearest& nearest) {
  for (const Port& parameter : module.parameters.list) nearest.Consider(parameter.name);
  nearest.Consider(module.time);
  nearest.Consider("pi");
}

}  // namespace malkus::language
