#include "server/language/read/psymple_names.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/base/poll.h"
#include "server/engine/expr/syntax/functions.h"
#include "server/engine/expr/syntax/print.h"
#include "server/language/read/sympy.h"

namespace malkus::language {
namespace {

class PsympleBinder {
 public:
  PsympleBinder(v1::Model& model, const NameSet& defined, const RunNames& run,
                Diagnostics& diagnostics)
      : model_(model), defined_(defined), run_(run), diagnostics_(diagnostics), shared_(defined) {}

  void Run() {
    for (v1::Function& function : *model_.mutable_functions()) {
      functions_.insert(function.name());
      Parse(nullptr, function.name(), *function.mutable_expression(), /*is_default=*/false);
    }
    AddScope(*model_.mutable_root(), nullptr);
    if (diagnostics_.halted()) return;
    for (const Expression& each : expressions_) NoteCalls(each);
    DefineFunctions();
    FindSystemParameters();
    for (Expression& each : expressions_) Rewrite(each);
    for (Scope& scope : scopes_) ShareInputs(scope);
  }

 private:
  using Kind = expr::Term::Kind;

  struct Scope {
    v1::Component& component;
    Scope* parent;
    std::string path;
    NameSet ports;  // Its own, in psymple.
    NameSet fed;    // Where its directed wires end.
    NameSet added;  // The inputs that bring names in from outside.
    absl::flat_hash_map<std::string, std::string> outer_names;  // And what those are called here.
  };

  struct Expression {
    Scope* scope;  // Null in a function.
    std::string owner;
    std::string& text;
    bool is_default;
    expr::Syntax syntax;
    bool changed = false;
  };

  // The calls of a function that neither the language nor the file defines.
  struct Calls {
    const Expression* first;
    int offset;
    std::string arguments;
    // psymple prints a system parameter as a call, whose arguments are always the same: time and
    // other system parameters.
    bool like_parameter;
  };

  void Error(const Expression& where, int offset, const std::string& message) {
    diagnostics_.Error({&where.text, where.text, offset}, where.owner, message);
  }

  static Scope* OwnerAround(const Scope& scope, const std::string& name) {
    Scope* owner = scope.parent;
    while (owner != nullptr && !owner->ports.contains(name)) owner = owner->parent;
    return owner;
  }

  static bool IsFed(const Scope& scope, const std::string& input) {
    return scope.parent != nullptr &&
           scope.parent->fed.contains(JoinPath(scope.component.name(), input));
  }

  void AddScope(v1::Component& component, Scope* parent) {
    Scope& scope = scopes_.emplace_back(
        Scope{component, parent, parent ? JoinPath(parent->path, component.name()) : ""});
    path_bytes_ += std::ssize(scope.path);
    const auto add_result = [&](const std::string& name) {
      scope.ports.insert(name);
      bound_.insert(name);
    };
    for (const v1::Definition& input : component.inputs()) scope.ports.insert(input.name());
    for (const v1::Definition& output : component.outputs()) add_result(output.name());
    for (const v1::Definition& ode : component.odes()) add_result(ode.name());
    for (const v1::VariableWire& wire : component.variable_wires())
      add_result(wire.has_parent_port() ? wire.parent_port() : wire.output_name());
    for (const v1::DirectedWire& wire : component.directed_wires()) {
      bound_.insert(wire.source());
      for (const std::string& end : wire.destinations()) {
        scope.fed.insert(end);
        bound_.insert(end.substr(end.rfind('.') + 1));
      }
    }
    for (v1::Definition& input : *component.mutable_inputs()) {
      // psymple never looks at a default that a wire replaces.
      if (input.has_expression() && IsFed(scope, input.name())) input.clear_value();
      Parse(scope, input, /*is_default=*/true);
    }
    for (v1::Definition& output : *component.mutable_outputs()) Parse(scope, output, false);
    for (v1::Definition& ode : *component.mutable_odes()) Parse(scope, ode, false);
    for (v1::Component& child : *component.mutable_children()) {
      if (!IsTooLarge()) AddScope(child, &scope);
    }
  }

  // The planner will refuse the model, and say why.
  bool IsTooLarge() const {
    return terms_ > diagnostics_.limits().expression_nodes ||
           path_bytes_ / 16 > diagnostics_.limits().model_bytes;
  }

  void Parse(Scope& scope, v1::Definition& definition, bool is_default) {
    if (!definition.has_expression() || IsTooLarge()) return;
    const Expression* parsed = Parse(&scope, JoinPath(scope.path, definition.name()),
                                     *definition.mutable_expression(), is_default);
    if (parsed == nullptr || is_default) return;
    // As psymple does, make an input of each free name of an assignment.
    for (const auto& [name, offset] : parsed->syntax.names) {
      if (expr::IsName(name) && name != "T" && scope.ports.insert(name).second)
        AddInput(scope, name, &parsed->text);
    }
  }

  // An error about it is reported at `cause`.
  void AddInput(Scope& scope, const std::string& name, const void* cause) {
    v1::Definition& input = *scope.component.add_inputs();
    input.set_name(name);
    diagnostics_.MarkLike(&input.name(), cause);
  }

  // Text that does not parse is left for the planner to report.
  const Expression* Parse(Scope* scope, std::string owner, std::string& text, bool is_default) {
    base::Poll();
    const base::Limits& limits = diagnostics_.limits();
    auto parsed =
        expr::Parse(text, static_cast<int>(limits.expression_depth), limits.expression_nodes);
    auto* syntax = std::get_if<expr::Syntax>(&parsed);
    if (syntax == nullptr || IsTooLarge()) return nullptr;
    terms_ += std::ssize(syntax->terms);
    path_bytes_ += std::ssize(owner);
    Expression expression{scope, std::move(owner), text, is_default, std::move(*syntax)};
    const auto& names = expression.syntax.names;
    const auto euler = std::ranges::find(names, "E", &expr::Symbol::name);
    std::optional<expr::Fault> fault;
    if (euler != names.end() && scope != nullptr &&
        (scope->ports.contains("E") || (is_default && OwnerAround(*scope, "E") != nullptr))) {
      fault = {
          euler->offset,
          "psymple reads E as Euler's number, and not as the port E; give the port another name"};
    }
    if (!fault) fault = TranslateSympy(text, expression.syntax, expression.changed);
    if (!fault) return &expressions_.emplace_back(std::move(expression));
    Error(expression, fault->offset, fault->message);
    text = "0";  // So that it is the only fault there.
    return nullptr;
  }

  bool IsUndefined(const std::string& function) const {
    return !functions_.contains(function) && expr::FindFunction(function) == nullptr;
  }

  void NoteCalls(const Expression& expression) {
    base::Poll();
    const expr::Syntax& syntax = expression.syntax;
    // For each operand, the name of time or of the undefined function that it is. Else empty.
    std::vector<std::string_view> stack;
    for (const expr::Term& term : syntax.terms) {
      std::string_view result;
      if (term.kind == Kind::kName && syntax.names[term.symbol].name == "T" && expression.scope &&
          !expression.scope->ports.contains("T")) {
        result = "T";
      } else if (term.kind == Kind::kCall && IsUndefined(syntax.functions[term.symbol].name)) {
        result = syntax.functions[term.symbol].name;
        Calls call{&expression, term.offset, "", expression.scope != nullptr};
        for (const std::string_view argument : std::span(stack).last(term.count)) {
          call.arguments += Cat(argument, ",");
          call.like_parameter &= !argument.empty();
        }
        const auto [known, added] = calls_.try_emplace(std::string(result), call);
        if (added) called_.push_back(known->first);
        known->second.like_parameter &=
            call.like_parameter && call.arguments == known->second.arguments;
        if (SympyFunction(result)) result = "";
      }
      stack.resize(stack.size() - term.count);
      stack.push_back(result);
    }
  }

  void DefineFunctions() {
    for (const std::string& name : called_) {
      const Calls& calls = calls_.at(name);
      if (run_.functions.contains(name)) {
        model_.add_functions()->set_name(name);  // The run fills it in.
      } else if (defined_.contains(name) && calls.like_parameter) {
        continue;
      } else if (std::optional<v1::Function> function = SympyFunction(name)) {
        *model_.add_functions() = *std::move(function);
      } else if (calls.like_parameter && !bound_.contains(name) && expr::IsName(name)) {
        Share(name, &calls.first->text);
        continue;
      } else if (!diagnostics_.halted()) {
        Error(*calls.first, calls.offset,
              Cat("unknown function ", Quoted(name), "; psymple leaves utility functions out of ",
                  "the file, so define it with ",
                  Mention("overrides.set", Cat(name, "(ARGUMENTS)=EXPRESSION"))));
        diagnostics_.MarkIncomplete(&model_);
      }
      calls_.erase(name);
    }
  }

  void Share(const std::string& name, const void* use) {
    if (bound_.contains(name) || name == "T" || !expr::IsName(name)) return;
    if (!shared_.insert(name).second || !scopes_[0].ports.insert(name).second) return;
    AddInput(scopes_[0], name, use);
    v1::PortLabel& label = *model_.mutable_root()->add_ports();
    label.set_name(name);
    diagnostics_.MarkLike(&label.name(), use);
    label.set_description("system parameter");
  }

  void FindSystemParameters() {
    for (const Scope& scope : scopes_) {
      base::Poll();
      if (scope.parent == nullptr) continue;
      for (const v1::Definition& input : scope.component.inputs()) {
        const bool lacks_value = input.value_case() == v1::Definition::VALUE_NOT_SET &&
                                 !run_.paths.contains(JoinPath(scope.path, input.name()));
        const bool set_for_all =
            run_.paths.contains(input.name()) && !scopes_[0].ports.contains(input.name());
        if (lacks_value || set_for_all) Share(input.name(), &input.name());
      }
    }
    for (const Expression& each : expressions_) {
      if (!each.is_default) continue;
      for (const auto& [name, offset] : each.syntax.names) {
        // psymple refuses a default that reads another of the child's own ports, so that can stay.
        const bool own =
            each.scope->ports.contains(name) && JoinPath(each.scope->path, name) != each.owner;
        if (!own && OwnerAround(*each.scope, name) == nullptr) Share(name, &each.text);
      }
    }
  }

  void ShareInputs(Scope& scope) {
    base::Poll();
    for (int i = 0; i < scope.component.inputs_size(); ++i) {
      v1::Definition& input = *scope.component.mutable_inputs(i);
      if (!shared_.contains(input.name())) continue;
      if (scope.parent == nullptr && defined_.contains(input.name())) continue;
      input.clear_value();
      FromOutside(scope, input.name());
    }
  }

  // Brings in what the name means around the scope, and returns what it is called within.
  std::string FromOutside(Scope& scope, const std::string& name) {
    if (scope.parent == nullptr) return name;
    if (const auto known = scope.outer_names.find(name); known != scope.outer_names.end())
      return known->second;
    base::Poll();
    const bool shared = shared_.contains(name);
    std::string local = name;
    while (!shared && (scope.ports.contains(local) || scope.added.contains(local) ||
                       shared_.contains(local) || local == "T")) {
      local += "_outer";
    }
    if (!scope.ports.contains(local) && scope.added.insert(local).second)
      AddInput(scope, local, &scope.component);
    v1::Definition& feed = *scope.component.add_with();
    feed.set_name(local);
    feed.set_expression(
        !shared && scope.parent->ports.contains(name) ? name : FromOutside(*scope.parent, name));
    diagnostics_.MarkLike(&feed.name(), &scope.component);
    diagnostics_.MarkLike(&feed.expression(), &scope.component);
    return scope.outer_names[name] = local;
  }

  // temp(T) becomes temp.
  void ReplaceCallsOfParameters(Expression& expression) {
    expr::Syntax& syntax = expression.syntax;
    std::vector<expr::Term> terms;
    std::vector<std::size_t> starts;  // Of each operand, in `terms`.
    for (const expr::Term& term : syntax.terms) {
      const std::size_t start = term.count == 0 ? terms.size() : *(starts.end() - term.count);
      starts.resize(starts.size() - term.count);
      starts.push_back(start);
      if (term.kind != Kind::kCall || !calls_.contains(syntax.functions[term.symbol].name)) {
        terms.push_back(term);
        continue;
      }
      terms.resize(start);
      terms.push_back({Kind::kName, 0, static_cast<int>(syntax.names.size())});
      syntax.names.push_back({FromOutside(*expression.scope, syntax.functions[term.symbol].name)});
      expression.changed = true;
    }
    syntax.terms = std::move(terms);
  }

  void BindName(Expression& expression, expr::Symbol& symbol) {
    Scope& scope = *expression.scope;
    const std::string name = symbol.name;
    const bool own = scope.ports.contains(name);
    if (own && !expression.is_default) return;
    const Scope* owner = OwnerAround(scope, name);
    if (name == "T" && owner != nullptr) {
      // psymple makes no input for T, but puts the name of that component before every T within it.
      if (owner->parent == nullptr) {
        return Error(expression, symbol.offset,
                     "psymple cannot tell time from the outermost component's port T; give that "
                     "port another name");
      }
      diagnostics_.Warning({&expression.text, expression.text, symbol.offset}, expression.owner,
                           Cat("psymple reads this as ", owner->path, ".T, and not as time"));
    }
    if (owner == nullptr && !(name == "T" && own)) return;
    symbol.name = FromOutside(scope, name);
    expression.changed |= symbol.name != name;
  }

  void Rewrite(Expression& expression) {
    base::Poll();
    if (expression.scope != nullptr) {
      for (expr::Symbol& symbol : expression.syntax.names) BindName(expression, symbol);
      ReplaceCallsOfParameters(expression);
    }
    if (expression.changed) expression.text = expr::ToText(expression.syntax);
  }

  v1::Model& model_;
  const NameSet& defined_;
  const RunNames& run_;
  Diagnostics& diagnostics_;
  std::deque<Scope> scopes_;  // The root first.
  std::deque<Expression> expressions_;
  NameSet shared_;  // The system parameters.
  NameSet bound_;  // Variables, outputs and wired inputs, whose names no system parameter can have.
  NameSet functions_;                              // Of the file.
  absl::flat_hash_map<std::string, Calls> calls_;  // In the end, only those of system parameters.
  std::vector<std::string> called_;                // Their names, in the order of the file.
  std::int64_t terms_ = 0;
  std::int64_t path_bytes_ = 0;
};

}  // namespace

void BindPsympleNames(v1::Model& model, const NameSet& defined, const RunNames& run,
                      Diagnostics& diagnostics) {
  PsympleBinder(model, defined, run, diagnostics).Run();
}

}  // namespace malkus::language
