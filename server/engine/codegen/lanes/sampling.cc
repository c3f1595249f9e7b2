#include "server/engine/codegen/lanes/sampling.h"

#include <algorithm>
#include <utility>

namespace malkus::codegen::lanes {

using enum codegen::Setting;

Sampling::Sampling(Context& context, const Setup& setup, std::span<const NodeId> accurate,
                   NodeId are_defined)
    : c_(context), polynomials_(c_.table.states.entries), are_defined_(are_defined), setup_(setup) {
  std::size_t width = 1;
  for (const NodeId column : c_.system.columns)
    width += expr::ElementCount(c_.system.graph.size(column));
  code_ = setup.reducer->Open(c_.b, width);
  std::ranges::copy(c_.table.sums.entries, std::back_inserter(polynomials_));
  for (const SeriesTable::Entry& each : c_.table.sources.entries) {
    if (std::ranges::count(accurate, each.node) > 0) polynomials_.push_back(each);
  }
}

Expr Sampling::Given(Setting which, Expr row) const {
  return c_.model.Gather(c_.system.graph.Parameter(static_cast<int>(which), setup_.given_rows),
                         row);
}

Expr Sampling::ElapsedAt(Expr row) const {
  if (setup_.given_rows > 0) return Given(Setting::kRowElapsed, row);
  return row * Number(kRowSpacing) / Number(kRowScale);
}

Expr Sampling::TimeAt(Expr row) const {
  if (setup_.given_rows > 0) return Given(Setting::kRowTimes, row);
  return Number(kRowBase) + (Number(kRowStart) + row * Number(kRowSpacing)) / Number(kRowScale);
}

Expr Sampling::RowAt(Expr elapsed) const {
  return elapsed * (Number(kRowScale) / Number(kRowSpacing));
}

void Sampling::MoveTo(Expr row) {
  row_.Set(row);
  due_.Set(Select(row < c_.model.Setting(Setting::kLastRow), ElapsedAt(row), row.Literal(kNever)));
}

void Sampling::Open() {
  const bool skips = c_.system.graph.AsConstant(are_defined_) == 1.0;
  MoveTo(skips ? c_.model.Setting(Setting::kFirstRow) : c_.b.Number(0.0));
}

Expr Sampling::Take(Expr counts, Expr start, Expr end) {
  if (setup_.last_row_only && c_.system.graph.AsConstant(are_defined_) == 1.0)
    return c_.b.Number(0.0);
  const Expr first = c_.model.Setting(Setting::kFirstRow);
  const auto is_due = [&] { return counts && *due_ < end; };
  if (!c_.system.graph.AsConstant(are_defined_) && setup_.given_rows == 0) {
    c_.b.If(is_due() && *row_ < first, [&] {
      const Expr behind = -Floor(-RowAt((1 - kSameInstant) * end));
      MoveTo(Select(c_.model.Of(are_defined_)[0] > 0.0, Max(Min(behind, first), *row_), *row_));
    });
  }
  c_.b.While([&] { return is_due() && !IsFull(); },
             [&] {
               const Expr x = Load(c_.system.graph, AddressOf(Slot::kFirstRow));
               c_.At(Slot::kFirstRow).Set(*due_ - start);
               std::vector<NodeId> values;
               for (const SeriesTable::Entry& each : polynomials_)
                 values.push_back(c_.SeriesOf(each.place).Value(x));
               Lowering::Given given;
               for (std::size_t i = 0; Elements & each : c_.model.Of(values))
                 given[polynomials_[i++].node] = std::move(each);
               given[c_.system.Elapsed()] = {*due_};
               Add(c_.b.Number(!setup_.last_row_only) && *row_ >= first, TimeAt(*row_),
                   std::move(given));
               MoveTo(1.0 + *row_);
             },
             Routine::Scope::Kind::kMetered);
  return is_due();
}

void Sampling::Add(Expr is_needed, Expr time, Lowering::Given given) {
  given[c_.system.time] = {time};
  Elements row = {time};
  for (const Elements& column :
       c_.model.Of(c_.system.columns, Lowering::Care::kExact, std::move(given)))
    row.insert(row.end(), column.begin(), column.end());
  for (const Expr value : std::span(row).subspan(1)) c_.GiveUpIf(!IsFinite(value));
  c_.b.If(is_needed, [&] { code_.add(row); });
}

Expr Sampling::Finish() {
  const Expr elapsed = *c_.elapsed;
  const Expr time = Number(kTimeOrigin) + elapsed;
  const Expr nearest = setup_.given_rows > 0 ? *row_ : Floor(0.5 + RowAt(elapsed));
  const Expr is_on_grid =
      Abs(ElapsedAt(nearest) - elapsed) <= kSameInstant * Max(Abs(time), elapsed);
  const Expr t =
      Select(elapsed < c_.model.Setting(Setting::kSpan), Select(is_on_grid, TimeAt(nearest), time),
             c_.model.Setting(Setting::kEndTime));
  Add(t.Literal(1), t, {});
  c_.GiveUpIf(!code_.finish());
  return t;
}

}  // namespace malkus::codegen::lanes
