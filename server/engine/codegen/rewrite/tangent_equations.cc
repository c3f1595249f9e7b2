#include "server/engine/codegen/rewrite/tangent_equations.h"

#include <algorithm>
#include <iterator>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/system/tangents.h"

namespace malkus::codegen {
namespace {

using Pieces = expr::Tangent::Pieces;

// Calls visit(i, j, k) for each of the first `own` parts i. Piece j of its tangent is the part k.
template <class Size, class Visit>
void ForEachPiece(const expr::Tangent& tangent, std::size_t own, const Size& size_of,
                  const Visit& visit) {
  for (std::size_t i = 0, k = own; i < own; ++i) {
    for (int j = 0; j < tangent.PieceCount(size_of(i)); ++j) visit(i, j, k++);
  }
}

// `leaf` gives the node that stands for a part's value, and `piece` that of a piece of a tangent.
template <class Leaf, class Piece>
void BindPieces(const Graph& graph, expr::Tangent& tangent, std::size_t own, const Leaf& leaf,
                const Piece& piece) {
  Pieces pieces;
  const auto size_of = [&](std::size_t i) { return graph.size(leaf(i)); };
  ForEachPiece(tangent, own, size_of, [&](std::size_t i, int j, std::size_t k) {
    pieces.resize(j);
    pieces.push_back(piece(k));
    if (j + 1 == tangent.PieceCount(size_of(i))) tangent.Set(leaf(i), pieces);
  });
}

// Those after the first `own` become the tangents of these.
void FillPieces(expr::Tangent& tangent, std::size_t own, std::vector<NodeId>& formulas) {
  formulas.resize(own);
  for (std::size_t i = 0; i < own; ++i)
    std::ranges::copy(tangent.Of(formulas[i]), std::back_inserter(formulas));
}

void AddTangentsOfUnknowns(expr::Tangent& tangent, SmoothSystem& system) {
  Graph& graph = system.graph;
  const PointLayout& point = system.point;
  const Address first = point.Added() + (point.added_places() - point.tangent_places);
  const std::size_t own = system.unknowns.size();
  Allocator places;
  for (std::size_t i = 0; i < own; ++i) {
    const int size = graph.size(system.unknowns[i].value);
    for (int j = 0; j < tangent.PieceCount(size); ++j) {
      const Address place = first + places.Allocate(tangent.PieceSize(size));
      system.unknowns.push_back(
          {Load(graph, place, tangent.PieceSize(size)),
           Load(graph, place + point.added_places(), tangent.PieceSize(size))});
    }
  }
  const auto value = [&](std::size_t i) { return system.unknowns[i].value; };
  BindPieces(graph, tangent, own, value, value);
}

}  // namespace

// Sliding may add the rate of each unknown, and a mix for each switch.
std::int64_t PlacesForTangentsOfUnknowns(SmoothSystem& system, int directions) {
  if (directions == 0 || system.unknowns.empty()) return 0;
  const expr::Tangent tangent(system.graph, directions);
  const auto room = [&](int size) {
    return tangent.PieceCount(size) * Extent(expr::ElementCount(tangent.PieceSize(size)));
  };
  std::int64_t places = 0;
  for (const Block& each : system.point.unknown_values) places += 2 * room(each.size);
  for (const Switch& each : system.switches) places += room(each.size);
  return places;
}

expr::Tangent WriteTangentEquations(const engine::Tangents& own, SmoothSystem& system) {
  Graph& graph = system.graph;
  const PointLayout& point = system.point;
  expr::Tangent tangent(graph, own.count());
  const Expr strides{&graph, engine::SeedParameters(own, graph, tangent)};
  const auto load = [&](std::int64_t offset, int size) {
    return Load(graph, {Buffer::kPoint, offset}, size).id;
  };
  const auto state = [&](std::size_t i) { return system.states[i]; };
  BindPieces(graph, tangent, own.variables, state, state);
  const auto held = [&](std::size_t i) { return load(point.held[i].offset, point.held[i].size); };
  BindPieces(graph, tangent, own.held, held, held);
  // The history moves as a whole, which is to move its constant term. The chain rule then adds what
  // a change of the lag does.
  const auto delay_size = [&](std::size_t i) { return point.delays[i].size; };
  BindPieces(
      graph, tangent, own.delays,
      [&](std::size_t i) { return load(point.delays[i].coefficients[0], delay_size(i)); },
      [&](std::size_t k) { return system.History(k, system.delays[k].lag).id; });
  AddTangentsOfUnknowns(tangent, system);

  if (own.variables > 0) FillPieces(tangent, own.variables, system.rates);
  FillPieces(tangent, system.residuals.size(), system.residuals);
  FillPieces(tangent, own.held, system.next_held);
  FillPieces(tangent, own.columns, system.columns);
  ForEachPiece(tangent, own.delays, delay_size, [&](std::size_t i, int j, std::size_t k) {
    system.delays[k].signal = tangent.Of(system.delays[i].signal)[j];
  });
  const auto column_size = [&](std::size_t i) { return graph.size(system.columns[i]); };
  ForEachPiece(tangent, own.columns, column_size, [&](std::size_t i, int j, std::size_t k) {
    const bool is_whole = column_size(i) == kScalar || own.count() == 1;
    const NodeId stride = is_whole ? strides.id : graph.Element(strides, j);
    system.columns[k] = Expr{&graph, system.columns[k]} * (1.0 / Expr{&graph, stride});
  });
  // A tangent may be zero but for rounding, as that of a pendulum by its mass is, or die away. So
  // it is held to a share of its variable's size, and of its own peak.
  system.tangent_floors.resize(system.states.size(), graph.Constant(0));
  const auto state_size = [&](std::size_t i) { return point.variables[i].size; };
  ForEachPiece(tangent, own.variables, state_size, [&](std::size_t i, int, std::size_t k) {
    system.drain_shares[k] = graph.Constant(kDrainShare);
    system.tangent_floors[k] = kShareOfPeak * SettingOf(graph, Setting::kRtol) * system.PeakOf(i);
  });
  return tangent;
}

}  // namespace malkus::codegen
