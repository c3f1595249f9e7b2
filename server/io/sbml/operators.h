#pragma once

#include <functional>
#include <map>
#include <string>

#include "malkus/v1/model.pb.h"
#include "server/io/sbml/symbols.h"
#include "server/io/sbml/text.h"

namespace malkus::sbml {

// Writes MathML's numbers, constants and operators in the model language. Those that the language
// lacks become functions or tables of the model.
class Operators {
 public:
  using Operand = std::function<Text(unsigned number)>;

  Operators(Symbols& symbols, v1::Model& model) : symbols_(symbols), model_(model) {}

  // For any node but a name, time, delay, rateOf or a call of the model's own function.
  Text Write(const ASTNode& node, const Operand& operand);

 private:
  Text WriteSpecial(const ASTNode& node, const Operand& operand);
  const std::string& Defined(std::string_view name, std::string_view arguments,
                             std::string_view body);
  const std::string& Factorial();

  Symbols& symbols_;
  v1::Model& model_;
  std::map<std::string_view, std::string> names_;  // Of those that it has added.
};

// Refuses another number of operands.
void CheckOperands(const ASTNode& node, unsigned count);

}  // namespace malkus::sbml
