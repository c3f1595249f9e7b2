#include "server/language/flatten/blame.h"

#include <algorithm>
#include <utility>

#include "server/engine/expr/syntax/tokens.h"

namespace malkus::language {
namespace {

// The innermost instance on the path.
const Instance& InstanceAt(const Network& network, std::string_view path) {
  const Instance* instance = &network.instances[0];
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('.'));
    const auto child = instance->plan->child_numbers.find(name);
    if (child == instance->plan->child_numbers.end()) break;
    const Instance& inner = network.instances[instance->first_child + child->second];
    if (inner.plan == nullptr) break;
    instance = &inner;
    path.remove_prefix(std::min(path.size(), name.size() + 1));
  }
  return *instance;
}

// Of the inputs that the user gave, the first that the formula reads from the fault on, or else
// the last before it.
const Slot* InputNear(const Network& network, const Instance& block, const Place& place) {
  const Slot* found = nullptr;
  for (std::size_t at = 0, length = 0; at < place.text.size(); at += length) {
    length = std::max<std::size_t>(expr::WordLength(place.text.substr(at)), 1);
    const int port = block.plan->ports.Find(place.text.substr(at, length));
    const Slot* slot = port < 0 ? nullptr : &network.slots[block.first_port + port];
    if (slot == nullptr || !slot->is(Port::Kind::kInput) || slot->formula == nullptr ||
        slot->origin == Origin::kDefinition)
      continue;
    found = slot;
    if (std::cmp_greater_equal(at, place.offset)) break;
  }
  return found;
}

}  // namespace

void BlameUserOfBlock(const Network& network, Place& place, std::string& path,
                      std::string& message) {
  const Instance& block = InstanceAt(network, path);
  if (!block.plan->module->is_standard) return;
  const std::string& use = block.as_child->component->use();
  const Slot* input = InputNear(network, block, place);
  message = Cat("in ", use, ", ", message);
  place = input == nullptr ? Place{&use} : input->formula->place;
  path = JoinPath(block.path, input == nullptr ? "" : input->port->name);
  if (input != nullptr && input->port->label != nullptr)
    message += Cat(" (", input->port->name, ": ", input->port->label->description(), ")");
}

}  // namespace malkus::language
