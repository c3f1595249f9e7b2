#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "server/engine/expr/graph.h"
#include "server/engine/expr/syntax/syntax.h"
#include "server/engine/expr/text.h"

namespace malkus::expr {

// Text that parses to the same expression, with only the brackets that it needs. `names`, unless
// empty, stands in for Syntax::names.
std::string ToText(const Syntax& syntax, std::span<const std::string> names = {});

// The same for LaTeX's maths mode. Whatever the names hold stays text.
std::string ToLatex(const Syntax& syntax, std::span<const std::string> names = {});
std::string LatexName(std::string_view name);
// The derivative of what is LaTeX already, by the time of that name.
std::string LatexRate(std::string_view latex, std::string_view time);
// Its value at the next tick.
std::string LatexNext(std::string_view latex);
// For LaTeX's text mode.
std::string LatexEscape(std::string_view text);

// A node as a person would write it, for a message. `name_of` returns what to call a node, or ""
// to have it spelled out; it is not asked about constants, nor about `root` unless that is a leaf.
// Past about `max_terms` names, numbers and operations, the deepest parts become "...".
std::string Describe(const Graph& graph, NodeId root,
                     const std::function<std::string(NodeId)>& name_of, int max_terms = 40);

}  // namespace malkus::expr
