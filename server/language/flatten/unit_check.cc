#include "server/language/flatten/unit_check.h"

#include <algorithm>

#include "server/base/poll.h"
#include "server/language/flatten/units.h"

namespace malkus::language {
namespace {

class UnitChecker {
 public:
  UnitChecker(const Network& network, Diagnostics& diagnostics)
      : network_(network), diagnostics_(diagnostics), carriers_(network.slots.size(), kUnvisited) {}

  void Run() {
    for (const JoinedVariable& variable : network_.variables) CheckJoined(variable);
    for (int slot = 0; slot < std::ssize(network_.slots); ++slot) {
      // A port's own expression may hide a factor of 1, as in force: stretch.
      const Slot& entry = network_.slots[slot];
      if (entry.kind != Slot::Kind::kPort || entry.origin == Origin::kDefinition ||
          UnitOf(slot).empty())
        continue;
      if (const int source = CarrierOf(SourceOf(slot)); source != kNone)
        Compare(source, slot, entry.formula->place, "feeds");
    }
  }

 private:
  static constexpr int kUnvisited = -2;

  // The number of the signal that drives the slot, or kNone.
  int SignalOf(int slot) const {
    const Formula* formula = network_.slots[slot].formula;
    return formula != nullptr && formula->valid && !formula->callees.empty() &&
                   formula->callees[0].kind == Callee::Kind::kSignal
               ? formula->callees[0].number
               : kNone;
  }

  // Sources are slots, and after those the signals.
  int SignalAt(int source) const { return source - static_cast<int>(network_.slots.size()); }

  std::string_view UnitOf(int source) const {
    if (SignalAt(source) >= 0) return network_.signal_units[SignalAt(source)];
    const Port* port = network_.slots[source].port;
    return port == nullptr || port->label == nullptr ? std::string_view() : port->label->unit();
  }

  std::string NameOf(int source) const {
    if (SignalAt(source) < 0) return network_.PathOf(source);
    return "the column of " + Quoted(network_.signals[SignalAt(source)].name);
  }

  // Where the value comes from, if it comes unchanged.
  int SourceOf(int slot) const {
    const Slot& entry = network_.slots[slot];
    if (entry.formula == nullptr || entry.variable != kNone || entry.port->is_unknown) return kNone;
    if (SignalOf(slot) != kNone) return static_cast<int>(network_.slots.size()) + SignalOf(slot);
    return entry.formula->is_name() ? network_.SlotOf(entry.formula->names[0], entry.scope) : kNone;
  }

  // The nearest source with a unit, from this one back, or kNone.
  int CarrierOf(int source) {
    std::vector<int> passed;
    while (source != kNone && UnitOf(source).empty()) {
      if (SignalAt(source) >= 0 || carriers_[source] != kUnvisited) {
        source = SignalAt(source) >= 0 ? kNone : carriers_[source];
        break;
      }
      carriers_[passed.emplace_back(source)] = kNone;  // That also ends a loop of wires.
      source = SourceOf(source);
    }
    for (const int slot : passed) carriers_[slot] = source;
    return source;
  }

  // Each is compared with the first whose unit is more than a label.
  void CheckJoined(const JoinedVariable& variable) {
    if (variable.members.size() == 1) return;
    int first = kNone;
    for (const int member : variable.members) {
      if (UnitOf(member).empty()) continue;
      if (first != kNone) Compare(member, first, PlaceOfJoin(member), "is joined to");
      if (first == kNone && IsKnownUnit(UnitOf(member))) first = member;
    }
    for (const int member : variable.members) carriers_[member] = first;
  }

  // In the parent's variable wire.
  Place PlaceOfJoin(int member) const {
    const Slot& slot = network_.slots[member];
    const Instance& instance = network_.instances[slot.instance];
    const int port = member - instance.first_port;
    const auto& joins = instance.as_child->joins;
    return std::ranges::find(joins, port, &ChildPlan::Join::port)->place;
  }

  void Compare(int source, int slot, const Place& place, std::string_view verb) {
    base::Poll();
    const std::string_view from = UnitOf(source);
    const std::string_view to = UnitOf(slot);
    const auto [conversion, is_new] = conversions_.try_emplace(std::pair(from.data(), to.data()));
    if (is_new) conversion->second = UnitConversion(from, to);
    if (conversion->second.empty()) return;
    diagnostics_.WarnRuns(
        place, network_.PathOf(slot),
        Cat("the units differ: ", NameOf(source), " is in ", Quoted(from), ", but ", verb, " ",
            network_.PathOf(slot), " in ", Quoted(to), "; ", conversion->second));
  }

  const Network& network_;
  Diagnostics& diagnostics_;
  std::vector<int> carriers_;  // What CarrierOf() has found for slots with no unit.
  // The instances of a submodel share its texts.
  absl::flat_hash_map<std::pair<const void*, const void*>, std::string> conversions_;
};

}  // namespace

void CheckUnits(const Network& network, Diagnostics& diagnostics) {
  UnitChecker(network, diagnostics).Run();
}

}  // namespace malkus::language
