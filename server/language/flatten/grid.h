#pragma once

#include "malkus/v1/model.pb.h"
#include "server/engine/expr/syntax/build.h"

// A table of two arguments, spelled with tables of one. So every solver and every export finds the
// borders of its cells as it finds any other table's.
namespace malkus::language {

// Adds the tables that stand for a sound one, and returns the number of the first.
int AddGrid(expr::Graph& graph, const v1::Table& grid);

// Whether AddGrid() made that table.
bool IsPartOfGrid(const expr::Table& table);

// Element by element. The two have one shape, or one is a single number.
expr::Value LookUpInGrid(expr::Graph& graph, int first, const expr::Value& x, const expr::Value& y);

// How many look-ups that makes, and the most nodes that each takes.
int CountLookUps(const expr::Graph& graph, const expr::Value& x, const expr::Value& y);
inline constexpr int kNodesOfGridLookUp = 36;

}  // namespace malkus::language
