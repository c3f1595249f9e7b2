#include "server/io/export/fmu/labels.h"

#include <numeric>

#include "server/engine/expr/text.h"
#include "server/io/tables/text.h"

namespace malkus::exporter {
namespace {

// Each element of an array repeats its labels.
std::string Cropped(std::string_view label, std::size_t characters) {
  return std::string(label.substr(0, expr::SkipCharacters(label, characters)));
}

}  // namespace

PortLabels::PortLabels(const language::Network& network)
    : network_(network), sources_(network.slots.size()) {
  std::iota(sources_.begin(), sources_.end(), 0);
  for (const int number : network.order) {
    const language::Slot& slot = network.slots[number];
    if (slot.kind != language::Slot::Kind::kPort) continue;
    if (slot.variable != language::kNone) {
      sources_[number] = network.variables[slot.variable].members[0];
    } else if (slot.formula != nullptr && slot.formula->is_name() && !slot.port->is_unknown) {
      const int read = network.SlotOf(slot.formula->names[0], slot.scope);
      if (read != language::kNone) sources_[number] = sources_[read];
    }
    const int source = sources_[number];
    if (!Own(number).unit().empty()) units_.try_emplace(source, number);
    if (!Own(number).description().empty() &&
        (source == number || slot.variable != language::kNone))
      descriptions_.try_emplace(source, number);
  }
}

const v1::PortLabel& PortLabels::Own(int slot) const {
  const language::Port* port = network_.slots[slot].port;
  return port == nullptr || port->label == nullptr ? v1::PortLabel::default_instance()
                                                   : *port->label;
}

std::string PortLabels::Description(int slot) const {
  constexpr std::size_t kLongest = 1000;
  if (slot == language::kNone) return "";
  const auto found = descriptions_.find(sources_[slot]);
  if (Own(slot).description().empty() && found != descriptions_.end()) slot = found->second;
  return Cropped(Own(slot).description(), kLongest);
}

std::string PortLabels::Unit(int slot) const {
  constexpr std::size_t kLongest = 200;
  if (slot == language::kNone) return "";
  const auto found = units_.find(sources_[slot]);
  if (Own(slot).unit().empty() && found != units_.end()) slot = found->second;
  return Cropped(tables::Trim(Own(slot).unit()), kLongest);
}

}  // namespace malkus::exporter
