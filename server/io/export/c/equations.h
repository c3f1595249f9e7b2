#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/io/export/c/extras.h"
#include "server/io/export/c/symbols.h"

namespace malkus::exporter {

// The model's functions, as template/model.c calls them. `output_offsets` has the enumerator of
// each column. Afterwards the symbols know which parameters, tables, switches and operations are
// used.
std::string CEquations(CSymbols& symbols, const CExtras& extras,
                       std::span<const std::string> output_offsets);

// The formulas whose jumps and kinks get switches.
std::vector<expr::NodeId> RatesAndConditions(const engine::System& system);

// The size of an event's trigger: each element is an event of its own.
int TriggerSize(const engine::System& system, const engine::Event& event);

}  // namespace malkus::exporter
