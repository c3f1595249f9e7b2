#include "client/cli/results/demo_findings.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace malkus::cli {
namespace {

// examples/published_surrogate.yaml, whose x, y and z are omega, x_total and y_total.
std::vector<TermPair> PublishedTerms() {
  return {
      {.state = "omega", .term = "omega", .published = -0.33},
      {.state = "omega", .term = "x_total", .published = -1},
      {.state = "x_total", .term = "x_total", .published = -0.1},
      {.state = "x_total", .term = "omega*y_total", .published = -1},
      {.state = "y_total", .term = "1", .published = 0.08},
      {.state = "y_total", .term = "y_total", .published = -0.1},
      {.state = "y_total", .term = "omega*x_total", .published = 1},
  };
}

double Mean(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double StandardDeviation(std::span<const double> values) {
  const double mean = Mean(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return std::sqrt(sum / static_cast<double>(values.size()));
}

int SignChanges(std::span<const double> values) {
  int changes = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    if ((values[i] < 0) != (values[i - 1] < 0)) ++changes;
  }
  return changes;
}

}  // namespace

std::optional<double> TermPair::Difference() const {
  if (!fitted.has_value() || !published.has_value()) return std::nullopt;
  return *fitted / *published - 1;
}

std::vector<TermPair> CompareWithPublished(const v1::FitResult& fit) {
  std::vector<TermPair> pairs;
  for (const v1::FittedEquation& equation : fit.equations()) {
    for (const TermPair& published : PublishedTerms()) {
      if (published.state == equation.state()) pairs.push_back(published);
    }
    for (const v1::FittedTerm& term : equation.terms()) {
      auto pair = std::ranges::find_if(pairs, [&](const TermPair& known) {
        return known.state == equation.state() && known.term == term.name();
      });
      if (pair == pairs.end()) pair = pairs.insert(pair, {equation.state(), term.name()});
      pair->fitted = term.coefficient();
    }
  }
  return pairs;
}

std::vector<ShownTerm> TermsOf(const std::vector<TermPair>& pairs, const std::string& state,
                               Coefficient coefficient) {
  std::vector<ShownTerm> terms;
  for (const TermPair& pair : pairs) {
    if (pair.state == state && pair.*coefficient)
      terms.push_back({*(pair.*coefficient), pair.term});
  }
  return terms;
}

std::span<const double> During(const client::Trajectory& run, const std::string& column,
                               double from, double to) {
  const std::span<const double> t = run.column("t");
  const auto first = std::ranges::lower_bound(t, from);
  return run.column(column).subspan(first - t.begin(),
                                    std::upper_bound(first, t.end(), to) - first);
}

std::span<const double> Settled(const client::Trajectory& run, const std::string& column) {
  return During(run, column, kDemoSettled, std::numeric_limits<double>::infinity());
}

std::vector<FigurePair> CompareAttractors(const Findings& findings) {
  std::vector<FigurePair> figures;
  const auto add = [&](const std::string& label, const char* column, auto statistic, int decimals) {
    const auto text = [&](const client::Trajectory& run) {
      return absl::StrFormat("%.*f", decimals,
                             static_cast<double>(statistic(Settled(run, column))));
    };
    figures.push_back({label, text(findings.wheel), text(findings.surrogate)});
  };
  for (const char* state : kDemoStates) {
    add(absl::StrCat("standard deviation of ", state), state, StandardDeviation, 3);
  }
  // The other two means are 0 by symmetry, less whatever chance makes of them.
  add("mean of y_total", "y_total", Mean, 3);
  add("reversals of direction", "omega", SignChanges, 0);
  const auto largest = [](const v1::LyapunovResponse& chaos) {
    return chaos.exponents().empty() ? "" : absl::StrFormat("%.3f", chaos.exponents(0));
  };
  figures.push_back({"largest Lyapunov exponent", largest(findings.chaos_of_wheel),
                     largest(findings.chaos_of_surrogate)});
  return figures;
}

std::vector<FigurePair> CompareCosts(const Findings& findings) {
  const v1::RunStatistics& wheel = findings.wheel.summary.statistics();
  const v1::RunStatistics& surrogate = findings.surrogate.summary.statistics();
  const auto ms = [](double seconds) { return absl::StrFormat("%.2f ms", 1e3 * seconds); };
  return {
      {"solve time", ms(wheel.solve_seconds()), ms(surrogate.solve_seconds())},
      {"compile time", ms(wheel.compile_seconds()), ms(surrogate.compile_seconds())},
      {"rows", absl::StrCat(wheel.rows()), absl::StrCat(surrogate.rows())},
      {"steps", absl::StrCat(wheel.steps()), absl::StrCat(surrogate.steps())},
      {"switches located", absl::StrCat(wheel.switches()), absl::StrCat(surrogate.switches())},
  };
}

}  // namespace malkus::cli
