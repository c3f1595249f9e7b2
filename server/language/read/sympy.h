#pragma once

#include <optional>
#include <string_view>

#include "malkus/v1/model.pb.h"
#include "server/engine/expr/syntax/syntax.h"

// Where SymPy, which reads psymple's expressions, differs from the language of models.
namespace malkus::language {

// Respells SymPy's constants and its exclusive or, in the syntax that was parsed from `text`. A
// constant becomes a name that is no valid name, such as `exp(1)`, so the syntax is only fit to be
// printed. Sets `changed` if there was anything to respell.
//
// Returns a fault where SymPy's reading is hardly what the author meant, as in 10^3.
std::optional<expr::Fault> TranslateSympy(std::string_view text, expr::Syntax& syntax,
                                          bool& changed);

// A function of SymPy or NumPy that models lack, such as `ln`, in terms of those that they have.
std::optional<v1::Function> SympyFunction(std::string_view name);

}  // namespace malkus::language
