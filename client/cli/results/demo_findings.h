#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cli/report/html.h"
#include "malkus/simulation_client.h"
#include "malkus/v1/dynamics.pb.h"
#include "malkus/v1/identification.pb.h"

namespace malkus::cli {

inline constexpr std::array kDemoStates = {"omega", "x_total", "y_total"};
// Until then the wheel is filling. Its inertia changes, and no model of three states holds.
inline constexpr double kDemoSettled = 100;

// What the demo has computed.
struct Findings {
  client::Trajectory wheel;
  v1::FitResult fit;
  client::Trajectory surrogate;
  // Each has the largest exponent.
  v1::LyapunovResponse chaos_of_wheel;
  v1::LyapunovResponse chaos_of_surrogate;
};

// A term that is in the fitted equations, the published ones or both.
struct TermPair {
  std::string state;
  std::string term;
  std::optional<double> fitted;
  std::optional<double> published;

  // Relative to the published coefficient, if there are both.
  std::optional<double> Difference() const;
};

// In the order of the fit's equations.
std::vector<TermPair> CompareWithPublished(const v1::FitResult& fit);
// The terms of one state's equation: the fitted ones or the published ones.
using Coefficient = std::optional<double> TermPair::*;
std::vector<ShownTerm> TermsOf(const std::vector<TermPair>& pairs, const std::string& state,
                               Coefficient coefficient);

// A column's rows with from <= t <= to.
std::span<const double> During(const client::Trajectory& run, const std::string& column,
                               double from, double to);
// Those from kDemoSettled on.
std::span<const double> Settled(const client::Trajectory& run, const std::string& column);

// A figure for the wheel and for the surrogate, as text.
struct FigurePair {
  std::string label;
  std::string wheel;
  std::string surrogate;
};

std::vector<FigurePair> CompareAttractors(const Findings& findings);
std::vector<FigurePair> CompareCosts(const Findings& findings);

// The page report.html.
std::string DemoReport(const Findings& findings);

}  // namespace malkus::cli
