#include "server/language/flatten/diagram.h"

#include <algorithm>
#include <array>

#include "server/base/poll.h"
#include "server/engine/expr/syntax/print.h"
#include "server/language/plan/order.h"

namespace malkus::language {
namespace {

// Draws one instance from its plan, and so in the component's own names.
class Drawer {
 public:
  // `owner` is the summary that lists the instance's parameters.
  Drawer(const Network& network, int id, const v1::ComponentSummary& owner, std::int64_t room)
      : network_(network),
        instance_(network.instances[id]),
        plan_(*instance_.plan),
        owner_(owner),
        room_(room) {}

  // Nothing if it does not fit.
  std::optional<v1::Diagram> Run(std::span<const std::string> loops) && {
    for (int slot = instance_.first_port; const Port& port : plan_.ports.list) {
      // A default that the parent or the run replaces reads nothing.
      if (port.formula != nullptr && !port.is_implied &&
          network_.slots[slot].formula == port.formula)
        Reads(*port.formula, {"", port.name});
      ++slot;
    }
    for (const ChildPlan& child : plan_.children) Child(child);
    Clock();
    Equations();
    ImplicitEquations();
    Events();
    Starts();
    for (const std::string& loop : loops) Line(loop);
    return room_ < 0 ? std::nullopt : std::optional(std::move(diagram_));
  }

 private:
  struct End {
    std::string_view child;
    std::string_view port;
  };

  bool Spend(std::size_t bytes) {
    constexpr int kTagsAndLengths = 24;
    base::Poll();
    return (room_ -= static_cast<std::int64_t>(bytes) + kTagsAndLengths) >= 0;
  }

  static End EndOf(const ChildPlan& child, int port) {
    return {child.name, child.plan->ports.list[port].name};
  }

  void Child(const ChildPlan& child) {
    if (Spend(child.name.size())) diagram_.add_children(std::string(child.name));
    if (child.replicate != nullptr) Reads(*child.replicate, {child.name, ""});
    for (const ChildPlan::Feed& feed : child.feeds) Reads(*feed.formula, EndOf(child, feed.port));
    for (const ChildPlan::Join& join : child.joins)
      Wire(EndOf(child, join.port), {"", plan_.ports.list[join.parent_port].name}, /*joins=*/true);
  }

  void Reads(const Formula& formula, End reader) {
    using enum Reference::Kind;
    for (std::size_t i = 0; i < formula.names.size(); ++i) {
      const auto [kind, number, child] = formula.names[i];
      if (kind == kIndex || kind == kCount) continue;
      const End source =
          child < 0 ? End{"", formula.syntax.names[i].name} : EndOf(plan_.children[child], number);
      if (source.child != reader.child || source.port != reader.port) Wire(source, reader);
      if (kind == kPort || !shared_.insert(source.port).second) continue;
      v1::PortSummary shared = kind == kParameter ? owner_.ports(number) : v1::PortSummary();
      shared.set_name(std::string(source.port));
      if (kind == kTime) shared.set_kind(v1::PORT_KIND_TIME);
      if (!Spend(shared.ByteSizeLong())) return;
      *diagram_.add_shared() = std::move(shared);
    }
  }

  void Wire(End from, End to, bool joins = false) {
    if (!joins && !wires_.insert({from.child, from.port, to.child, to.port}).second) return;
    if (!Spend(from.child.size() + from.port.size() + to.child.size() + to.port.size())) return;
    v1::Wire& wire = *diagram_.add_wires();
    wire.mutable_source()->set_child(std::string(from.child));
    wire.mutable_source()->set_port(std::string(from.port));
    wire.mutable_destination()->set_child(std::string(to.child));
    wire.mutable_destination()->set_port(std::string(to.port));
    wire.set_joins(joins);
  }

  // Each term takes a byte at least, so what cannot fit is not printed.
  std::string Tex(const Formula& formula) {
    if (std::ssize(formula.syntax.terms) > room_) room_ = -1;
    return room_ < 0 ? "" : expr::ToLatex(formula.syntax);
  }
  void Line(std::string tex) {
    if (Spend(tex.size())) diagram_.add_tex(std::move(tex));
  }

  void Equations() {
    for (const Port::Kind kind : {Port::Kind::kVariable, Port::Kind::kOutput}) {
      for (const Port& port : plan_.ports.list) {
        if (port.kind != kind || port.origin != Origin::kDefinition || port.is_unknown ||
            port.is_implied)
          continue;
        std::string left = expr::LatexName(port.name);
        if (kind == Port::Kind::kVariable)
          left =
              port.is_updated ? expr::LatexNext(left) : expr::LatexRate(left, plan_.module->time);
        Line(Cat(left, " = ", Tex(*port.formula)));
      }
    }
    if (instance_.as_child == nullptr) return;
    for (const auto& [port, formula, origin] : instance_.as_child->feeds) {
      const std::string_view name = plan_.ports.list[port].name;
      if (origin == Origin::kWith && formula->place.text != name)
        Line(Cat("\\text{with } ", expr::LatexName(name), " = ", Tex(*formula)));
    }
  }

  // What an equation reads leads to each unknown in it.
  void ImplicitEquations() {
    for (const auto& [left, right] : plan_.equations) {
      Line(Cat(Tex(*left), " = ", Tex(*right)));
      for (const Formula* side : {left, right}) {
        for (const auto& [kind, number, child] : side->names) {
          if (kind != Reference::Kind::kPort || child >= 0 || !plan_.ports.list[number].is_unknown)
            continue;
          if (!Spend(left->names.size() + right->names.size())) return;
          Reads(*left, {"", plan_.ports.list[number].name});
          Reads(*right, {"", plan_.ports.list[number].name});
        }
      }
    }
  }

  // A wire into the component's own clock ends at no child and no port.
  void Clock() {
    if (plan_.period == nullptr) return;
    Reads(*plan_.period, {});
    if (plan_.offset != nullptr) Reads(*plan_.offset, {});
    Line(Cat("\\text{ticks every } ", Tex(*plan_.period),
             plan_.offset == nullptr ? "" : "\\text{, with the offset } " + Tex(*plan_.offset)));
  }

  void Events() {
    for (int number = 0; const EventPlan& event : plan_.events) {
      const v1::Event& written = plan_.component->events(number++);
      std::string tex =
          Cat(event.periodic ? "\\text{every } " : "\\text{when } ", Tex(*event.trigger));
      if (event.delay != nullptr && event.delay->numbers != std::vector{0.0})
        tex += "\\text{, after } " + Tex(*event.delay);
      if (event.priority != nullptr) tex += "\\text{, with the priority } " + Tex(*event.priority);
      tex += "\\colon";
      for (int i = 0; i < written.set_size(); ++i) {
        tex += Cat("\\quad ", expr::LatexName(written.set(i).name()), " \\leftarrow ",
                   Tex(*event.set[i].formula));
      }
      Line(event.stop ? tex + "\\quad \\text{stop}" : tex);
      Assignments(event);
    }
  }

  // What an event reads leads to each variable that it sets.
  void Assignments(const EventPlan& event) {
    for (const auto& [variable, formula] : event.set) {
      if (variable.kind != Reference::Kind::kPort) continue;
      if (!Spend(event.trigger->names.size())) return;
      const End end = variable.child < 0 ? End{"", plan_.ports.list[variable.number].name}
                                         : EndOf(plan_.children[variable.child], variable.number);
      for (const Formula* read : {event.trigger, event.delay, formula})
        if (read != nullptr) Reads(*read, end);
    }
  }

  // What a start value reads leads to its variable, unless that is too deep to be drawn.
  void Starts() {
    for (const auto& [written, formula] : plan_.starts) {
      const std::string_view path = std::string_view(*written).substr(0, written->find('['));
      const std::size_t dot = path.find('.');
      if (dot == std::string_view::npos) {
        if (plan_.ports.Find(path) >= 0) Reads(*formula, {"", path});
        continue;
      }
      const auto found = plan_.child_numbers.find(path.substr(0, dot));
      if (found == plan_.child_numbers.end()) continue;
      const ChildPlan& child = plan_.children[found->second];
      const int port = child.plan->ports.Find(path.substr(dot + 1));
      if (port >= 0) Reads(*formula, EndOf(child, port));
    }
  }

  const Network& network_;
  const Instance& instance_;
  const Plan& plan_;
  const v1::ComponentSummary& owner_;
  std::int64_t room_;
  v1::Diagram diagram_;
  absl::flat_hash_set<std::string_view> shared_;
  absl::flat_hash_set<std::array<std::string_view, 4>> wires_;
};

// The ports that need each other at the same instant, in TeX, by the instance that holds them all.
absl::flat_hash_map<int, std::vector<std::string>> AlgebraicLoops(const Network& network) {
  constexpr std::size_t kMostNamed = 8;
  if (network.loops.empty()) return {};
  const auto needs = [&](int number, std::vector<int>& needed) {
    const Slot& slot = network.slots[number];
    if (slot.kind != Slot::Kind::kPort || slot.variable != kNone || slot.formula == nullptr) return;
    if (std::ranges::count(slot.formula->syntax.functions, "delay", &expr::Symbol::name) == 0)
      network.AppendReads(number, needed);
  };
  std::vector<int> parents(network.instances.size());
  for (int id = 0; const Instance& each : network.instances)
    std::fill_n(parents.begin() + each.first_child, each.plan->children.size(), id++);
  absl::flat_hash_map<int, std::vector<std::string>> loops;
  for (std::vector<int>& loop : StronglyConnected(static_cast<int>(network.slots.size()), needs)) {
    std::vector<int> own;
    if (loop.size() == 1) needs(loop[0], own);
    if (loop.size() == 1 && std::ranges::count(own, loop[0]) == 0) continue;
    std::ranges::sort(loop);
    int holder = network.slots[loop[0]].scope;
    for (const int slot : loop) {
      // A parent has a lower number than its children.
      for (int other = network.slots[slot].scope; other != holder;)
        other > holder ? other = parents[other] : holder = parents[holder];
    }
    const auto is_input = [&](int slot) { return network.slots[slot].is(Port::Kind::kInput); };
    if (!std::ranges::all_of(loop, is_input)) std::erase_if(loop, is_input);
    std::string tex = "\\text{an algebraic loop through } ";
    const std::size_t prefix = holder == 0 ? 0 : network.instances[holder].path.size() + 1;
    for (std::size_t i = 0; i < std::min(loop.size(), kMostNamed); ++i) {
      const std::string path = network.PathOf(loop[i]);
      tex += Cat(i == 0 ? "" : ",\\ ",
                 expr::LatexName(path.substr(path.size() > prefix ? prefix : 0)));
    }
    loops[holder].push_back(loop.size() > kMostNamed ? tex + ",\\ \\dots" : tex);
  }
  return loops;
}

}  // namespace

void AddDiagrams(const Network& network, std::int64_t most_bytes,
                 v1::CheckModelResponse& response) {
  // One huge component should not cost the others theirs, but each miss takes as long as a reply.
  constexpr int kMostMisses = 4;
  constexpr int kBytesAroundOne = 12;
  // By the first slot of the parameters that each lists.
  absl::flat_hash_map<int, const v1::ComponentSummary*> owners;
  auto loops = AlgebraicLoops(network);
  // The last of a truncated list may lack ports.
  const int count = response.components_size() - (response.truncated() ? 1 : 0);
  for (int i = 0, misses = 0; i < count && misses < kMostMisses; ++i) {
    const int id = network.tree_order[i];
    const Instance& instance = network.instances[id];
    v1::ComponentSummary& summary = *response.mutable_components(i);
    if (instance.owns_parameters) owners[instance.first_parameter] = &summary;
    std::optional<v1::Diagram> diagram =
        Drawer(network, id, *owners[instance.first_parameter], most_bytes - kBytesAroundOne)
            .Run(loops[id]);
    if (!diagram) {
      ++misses;
      continue;
    }
    most_bytes -= static_cast<std::int64_t>(diagram->ByteSizeLong()) + kBytesAroundOne;
    *summary.mutable_diagram() = *std::move(diagram);
  }
}

}  // namespace malkus::language
