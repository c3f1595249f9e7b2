#include "client/cli/results/bode_plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <numeric>
#include <vector>

#include "client/cli/report/plot.h"
#include "client/cli/results/linear_text.h"

namespace malkus::cli {

std::string BodeSvg(const v1::BodeResponse& response, bool is_loop) {
  std::vector<int> order(response.omega_size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int i) { return response.omega(i) == 0; });
  std::ranges::sort(order, {}, [&](int i) { return response.omega(i); });
  std::vector<double> omega, decibels, phase;
  for (const int i : order) {
    omega.push_back(response.omega(i));
    decibels.push_back(20 * std::log10(response.magnitude(i)));
    phase.push_back(response.phase(i));
  }
  std::array<Plot, 2> plots = {
      Plot{.y_label = "magnitude (dB)", .series = {{.x = omega, .y = decibels}}},
      Plot{.x_label = "omega (rad per unit of time)",
           .y_label = "phase (degrees)",
           .series = {{.x = omega, .y = phase}}}};
  for (Plot& plot : plots) {
    plot.log_x = true;
    plot.height = 300;
    plot.x_margin = 0;
  }
  if (!is_loop || omega.empty()) return RenderSvg(plots);

  std::deque<std::array<double, 2>> ends;
  const auto line = [&](Plot& plot, std::array<double, 2> x, std::array<double, 2> y,
                        Series style) {
    style.x = ends.emplace_back(x);
    style.y = ends.emplace_back(y);
    plot.series.push_back(std::move(style));
  };
  // A margin outside the plot is only named.
  const auto margin = [&](Plot& plot, double at, std::array<double, 2> y, std::string text) {
    if (at < omega.front() || at > omega.back()) y.fill(NAN);
    line(plot, {std::isnan(y[0]) ? NAN : at, std::isnan(y[0]) ? NAN : at}, y,
         {.name = std::move(text), .colour = 1, .markers = true, .width = 2.5});
  };
  // The odd multiple of 180° from which the phase margin counts.
  const std::size_t near = std::min<std::size_t>(
      std::ranges::lower_bound(omega, response.phase_margin_omega()) - omega.begin(),
      omega.size() - 1);
  const double critical =
      response.has_phase_margin_degrees()
          ? 360 * std::rint((phase[near] - response.phase_margin_degrees() + 180) / 360) - 180
          : -180;
  const Series level = {.colour = 1, .dashed = true, .width = 1, .opacity = 0.6};
  line(plots[0], {omega.front(), omega.back()}, {0, 0}, level);
  line(plots[1], {omega.front(), omega.back()}, {critical, critical}, level);
  margin(plots[0], response.gain_margin_omega(), {-response.gain_margin_db(), 0},
         GainMarginText(response));
  margin(plots[1], response.phase_margin_omega(),
         {critical, critical + response.phase_margin_degrees()}, PhaseMarginText(response));
  // A delay's phase falls without end, which would flatten the part that matters.
  const auto [lowest, highest] = std::ranges::minmax(phase);
  if (lowest < critical - 360 && highest > critical - 180)
    plots[1].y_range = Range{critical - 360, std::max(highest, critical)};
  return RenderSvg(plots);
}

}  // namespace malkus::cli
