#pragma once

#include <string>
#include <string_view>

#include "malkus/v1/model.pb.h"
#include "server/language/plan/plan.h"

namespace malkus::language {

// The path that an error is about, joined only if there is one.
struct Owner {
  std::string_view component;
  std::string_view name;

  std::string path() const { return JoinPath(component, name); }
};

// Makes the formulas of one module. It binds their functions, and leaves their names to the
// caller. After a fault, which it reports, the formula is not `valid`.
class FormulaMaker {
 public:
  FormulaMaker(Plans& plans, const Module& module, Diagnostics& diagnostics)
      : plans_(plans), module_(module), diagnostics_(diagnostics) {}

  Formula& Make(const v1::Definition& definition, Owner owner);
  // Of the part of the text from `begin` up to `end`.
  Formula& Make(const std::string& text, Owner owner, std::size_t begin = 0,
                std::size_t end = std::string::npos);
  // The formula of a wire from `source`.
  Formula& Name(const std::string& source);

  // Sets Formula::nodes. The functions that it calls must have theirs.
  void CountNodes(Formula& formula) const;

 private:
  void BindCalls(Formula& formula, Owner owner);
  Formula& Finish(Formula& formula, Owner owner);

  Plans& plans_;
  const Module& module_;
  Diagnostics& diagnostics_;
};

// Sums stop here, far above any limit and far below overflow.
inline constexpr std::int64_t kHuge = std::int64_t{1} << 50;

// Reports a name that expressions could not use.
bool CheckName(const std::string& name, std::string_view what, std::string_view path,
               Diagnostics& diagnostics);

// The same for a child, submodel or import. Wires can name more than expressions can: "heat-pump".
bool CheckComponentName(const std::string& name, const void* component, std::string_view path,
                        Diagnostics& diagnostics);

// "an input", "a variable", ....
std::string_view Article(Port::Kind kind);

}  // namespace malkus::language
