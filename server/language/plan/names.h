#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/language/plan/formulas.h"
#include "server/language/plan/plan.h"

namespace malkus::language {

// Looks names up in the scope of one component, and says what is wrong with those that fail.
class NameFinder {
 public:
  NameFinder(const Plan& plan, Diagnostics& diagnostics) : plan_(plan), diagnostics_(diagnostics) {}

  // A port of its own, `index` or `count` inside a copy, a parameter or time. Reports nothing.
  Reference FindOwn(std::string_view name) const;

  // "child.port". With `wanted`, the port must be of that kind. `role` ends the sentence that
  // says so: "a variable wire joins variables".
  Reference FindChildPort(std::string_view path, const Place& place, Owner owner,
                          std::optional<Port::Kind> wanted = {}, std::string_view role = "");
  Reference FindChildPort(int child, std::string_view name, const Place& place, Owner owner,
                          std::optional<Port::Kind> wanted, std::string_view role);
  // A port of the component itself.
  Reference FindPort(const std::string& name, Owner owner, std::optional<Port::Kind> wanted,
                     std::string_view role);

  // Resolves every name in the formula. In the `with` of a replicated child, given as `copies`,
  // `index` and `count` are those of its copies unless they mean something else.
  void Resolve(Formula& formula, Owner owner, int copies = -1);

  const Port& PortOf(Reference reference) const;

 private:
  void Unknown(std::string_view name, const Place& place, Owner owner);
  Reference FindIn(const Plan& plan, std::string_view called, std::string_view name,
                   const Place& place, Owner owner, std::optional<Port::Kind> wanted,
                   std::string_view role);

  const Plan& plan_;
  Diagnostics& diagnostics_;
};

}  // namespace malkus::language
