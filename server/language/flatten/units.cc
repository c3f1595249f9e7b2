#include "server/language/flatten/units.h"

#include <udunits2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mutex>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "server/io/tables/text.h"

namespace malkus::language {
namespace {

using Unit = std::unique_ptr<ut_unit, decltype(&ut_free)>;

// Engineers' spellings, which UDUNITS lacks or takes for others: its mph is a milliphot.
constexpr auto kUnitSpellings = std::to_array<std::pair<const char*, const char*>>({
    {"deg", "degree"},
    {"rev", "turn"},
    {"RPM", "rpm"},
    {"Nm", "N m"},
    {"Wh", "W h"},
    {"Ah", "A h"},
    {"mph", "mile/h"},
    {"kph", "km/h"},
});

// Null if the library's own list of units is not installed.
ut_system* ReadUnitSystem() {
  ut_set_error_message_handler(ut_ignore);
  ut_system* system = ut_read_xml(nullptr);
  for (const auto& [symbol, meaning] : kUnitSpellings) {
    const Unit unit(ut_parse(system, meaning, UT_UTF8), ut_free);
    if (unit != nullptr) ut_map_symbol_to_unit(symbol, UT_UTF8, unit.get());
  }
  return system;
}

// The library keeps its parser and its status in globals, so its callers hold this.
std::mutex unit_mutex;

const ut_system* UnitSystem() {
  static const ut_system* const kSystem = ReadUnitSystem();
  return kSystem;
}

// The library's scanner would copy a line end to standard output, and its parser recurses.
Unit ParseUnit(std::string_view text) {
  constexpr std::size_t kLongestUnit = 100;
  const bool is_plain =
      text.size() <= kLongestUnit && std::ranges::none_of(text, absl::ascii_iscntrl);
  return {is_plain ? ut_parse(UnitSystem(), std::string(text).c_str(), UT_UTF8) : nullptr, ut_free};
}

bool HasAngle(const Unit& unit) {
  std::array<char, 256> text{};
  ut_format(unit.get(), text.data(), text.size() - 1, unsigned{UT_ASCII} | UT_DEFINITION);
  return absl::StrContains(text.data(), "rad");
}

bool IsFrequency(const Unit& unit) {
  return ut_are_convertible(unit.get(), ParseUnit("Hz").get()) != 0;
}

// To the library a radian is 1, and so is a hertz times a second. Beside an angle that is a turn,
// and so is the 1 of a data sheet's 1/min.
double TurnsToAngle(std::string_view text, const Unit& unit, const Unit& other) {
  const auto has = [&](const char* word) { return text.find(word) != std::string_view::npos; };
  const bool counts_turns = has("Hz") || has("hertz") || (has("min") && IsFrequency(unit));
  return counts_turns && !HasAngle(unit) && HasAngle(other) ? 2 * std::numbers::pi : 1;
}

// Multiplies by the unit. The library has reduced it to a scale and an origin of a product.
ut_status AddBaseUnits(const ut_unit* unit, BaseUnits& base) {
  static const ut_visitor kVisitor = {
      .visit_basic =
          [](const ut_unit* basic, void* to) {
            ++static_cast<BaseUnits*>(to)->powers[ut_get_symbol(basic, UT_ASCII)];
            return UT_SUCCESS;
          },
      .visit_product =
          [](const ut_unit*, int count, const ut_unit* const* basics, const int* powers, void* to) {
            for (int i = 0; i < count; ++i)
              static_cast<BaseUnits*>(to)->powers[ut_get_symbol(basics[i], UT_ASCII)] += powers[i];
            return UT_SUCCESS;
          },
      .visit_galilean =
          [](const ut_unit*, double scale, const ut_unit* product, double origin, void* to) {
            BaseUnits& whole = *static_cast<BaseUnits*>(to);
            whole.factor = scale;
            whole.offset = scale * origin;
            return AddBaseUnits(product, whole);
          },
      .visit_timestamp = [](const ut_unit*, const ut_unit*, double,
                            void*) { return UT_VISIT_ERROR; },
      .visit_logarithmic = [](const ut_unit*, double, const ut_unit*,
                              void*) { return UT_VISIT_ERROR; }};
  return ut_accept_visitor(unit, &kVisitor, &base);
}

}  // namespace

std::optional<BaseUnits> BaseUnitsOf(std::string_view unit) {
  const std::scoped_lock lock(unit_mutex);
  const Unit parsed = ParseUnit(tables::Trim(unit));
  BaseUnits base;
  if (parsed == nullptr || AddBaseUnits(parsed.get(), base) != UT_SUCCESS) return std::nullopt;
  return base;
}

bool IsKnownUnit(std::string_view unit) {
  const std::scoped_lock lock(unit_mutex);
  return ParseUnit(tables::Trim(unit)) != nullptr;
}

std::string UnitConversion(std::string_view from, std::string_view to) {
  from = tables::Trim(from);
  to = tables::Trim(to);
  if (from == to || from.empty() || to.empty()) return "";
  const std::scoped_lock lock(unit_mutex);
  if (UnitSystem() == nullptr)
    return "the server cannot compare them, since UDUNITS-2's list of units is not installed";
  const Unit source = ParseUnit(from);
  const Unit target = ParseUnit(to);
  if (source == nullptr || target == nullptr) return "";
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(
      ut_get_converter(source.get(), target.get()), cv_free);
  const auto convert = [&](double x) { return cv_convert_double(converter.get(), x); };
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(b); };
  // The library also converts a unit to its reciprocal, which is no matter of a factor.
  constexpr double kFar = 1e6;
  const double offset = converter == nullptr ? NAN : convert(0);
  const double slope = converter == nullptr ? NAN : (convert(kFar) - offset) / kFar;
  if (!std::isfinite(slope) || !is_near(convert(2 * kFar), offset + 2 * kFar * slope))
    return "no factor converts the one to the other";
  const double factor =
      slope * TurnsToAngle(from, source, target) / TurnsToAngle(to, target, source);
  std::string steps = is_near(factor, 1) ? "" : absl::StrFormat("multiply by %.9g", factor);
  if (std::abs(offset) > 1e-9) {
    absl::StrAppendFormat(&steps, "%s%s %.9g", steps.empty() ? "" : " and ",
                          offset > 0 ? "add" : "subtract", std::abs(offset));
  }
  return steps.empty() ? "" : "nothing is converted, so " + steps;
}

}  // namespace malkus::language
