#include "client/cli/report/marks.h"

#include <array>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/report/colours.h"

namespace malkus::cli {
namespace {

// The eye tells about this many apart.
constexpr int kShades = 64;

// What lies far outside any plot is drawn just outside it.
std::int64_t NearestPixel(const Axis& axis, double scaled, int parts = 1) {
  return std::llround(parts * std::clamp(axis.Place(scaled), -10.0, 2'000.0));
}

// Columns of dots about a pixel apart would skip a pixel now and then, and in a bifurcation diagram
// that looks like a periodic window. So they are placed more finely, unless they fill every pixel.
int PartsOfPixel(const Dots& dots, const Axis& x) {
  constexpr int kParts = 8;
  std::set<std::int64_t> columns;
  dots.ForEach([&](double dot_x, double /*y*/, Dot /*dot*/) {
    columns.insert(columns.end(), NearestPixel(x, dot_x, kParts));
  });
  const std::int64_t pixels = (*columns.rbegin() - *columns.begin()) / kParts;
  return 2 * std::ssize(columns) > 3 * pixels ? 1 : kParts;
}

std::vector<double> DistinctPlaces(const Surface& surface, bool of_y) {
  std::set<double> places;
  surface.ForEach(
      [&](double x, double y, const Height& /*height*/) { places.insert(of_y ? y : x); });
  return {places.begin(), places.end()};
}

// The first and the last tile are as wide outwards as inwards.
Range TileAround(const std::vector<double>& places, double place) {
  const auto here = std::ranges::lower_bound(places, place);
  const double below = here == places.begin() ? 0 : place / 2 - here[-1] / 2;
  const double above = here + 1 == places.end() ? 0 : here[1] / 2 - place / 2;
  const double lone = places.size() == 1 ? std::max(std::abs(place), 1.0) / 2 : 0;
  return {place - (below > 0 ? below : above) - lone, place + (above > 0 ? above : below) + lone};
}

// -1 if it has no height.
int ShadeOf(const Height& height, Range range) {
  if (height.count == 0) return -1;
  const double length = range.high / 2 - range.low / 2;
  const double share = length > 0 ? (height.mean / 2 - range.low / 2) / length : 0.5;
  return std::clamp(static_cast<int>(share * kShades), 0, kShades - 1);
}

}  // namespace

// Even half of the cells are finer than the pixels.
Dots NewDots() { return {2048, 1024, 4096}; }

std::string DrawDots(const Dots& dots, int colour, const Axis& x, const Axis& y) {
  if (dots.empty()) return "";
  const int parts = PartsOfPixel(dots, x);
  const auto across = [parts](std::int64_t columns) {
    return static_cast<double>(columns) / parts;
  };
  const std::int64_t left = NearestPixel(x, dots.x_range().low, parts);
  const std::int64_t top = NearestPixel(y, dots.y_range().high);
  const std::int64_t width = NearestPixel(x, dots.x_range().high, parts) - left + 1;
  // One more, so that every column ends unlit.
  const std::int64_t height = NearestPixel(y, dots.y_range().low) - top + 2;
  std::vector<bool> lit(width * height);
  dots.ForEach([&](double dot_x, double dot_y, Dot /*dot*/) {
    lit[(NearestPixel(x, dot_x, parts) - left) * height + NearestPixel(y, dot_y) - top] = true;
  });

  // Each vertical run of pixels is one stroke, placed relative to the one before.
  std::string path = absl::StrCat("M", across(left), " ", top);
  std::int64_t pen = 0;
  for (std::int64_t i = 0; i < std::ssize(lit); ++i) {
    if (!lit[i]) continue;
    const std::int64_t first = i;
    while (lit[i + 1]) ++i;
    absl::StrAppend(&path, "m", across(first / height - pen / height), " ",
                    first % height - pen % height, "v", i - first);
    pen = i;
  }
  const auto count = static_cast<double>(std::ranges::count(lit, true));
  const double size = std::clamp(std::cbrt(20'000 / count), 1.0, 4.5);
  return absl::StrFormat(
      R"svg(<path class="stroke%d" transform="translate(.5 .5)" fill="none" stroke="%s" stroke-width="%.2g" stroke-linecap="round" d="%s"/>)svg",
      colour, PaletteColour(colour), size, path);
}

std::string DrawBand(std::span<const double> at, std::span<const double> low,
                     std::span<const double> high, int colour, const Axis& x, const Axis& y) {
  constexpr int kParts = 10;
  std::string path;
  std::vector<std::pair<std::int64_t, Range>> piece;  // At most one entry for each pixel.
  const auto close = [&] {
    const char* verb = "M";
    for (const auto& [place, range] : piece)
      absl::StrAppend(&path, std::exchange(verb, " "), place, " ",
                      NearestPixel(y, range.low, kParts));
    for (; !piece.empty(); piece.pop_back()) {
      absl::StrAppend(&path, " ", piece.back().first, " ",
                      NearestPixel(y, piece.back().second.high, kParts));
    }
  };
  for (std::size_t i = 0; i < std::min({at.size(), low.size(), high.size()}); ++i) {
    if (!std::isfinite(at[i]) || !std::isfinite(low[i]) || !std::isfinite(high[i])) {
      close();
      continue;
    }
    const std::int64_t place = NearestPixel(x, at[i], kParts);
    if (piece.empty() || std::abs(place - piece.back().first) >= kParts)
      piece.emplace_back(place, kNoRange);
    piece.back().second = Hull(piece.back().second, {low[i], high[i]});
  }
  close();
  if (path.empty()) return "";
  return absl::StrFormat(
      R"svg(<path class="band" transform="scale(.1)" fill="%s" fill-opacity=".28" d="%s"/>)svg",
      PaletteColour(colour), path);
}

void Height::Merge(const Height& other) {
  tried |= other.tried;
  if (other.count == 0) return;
  count += other.count;
  mean = std::lerp(mean, other.mean, static_cast<double>(other.count) / count);
}

Surface NewSurface() { return {256, 192, 20'000}; }

Range RangeOfHeights(const Surface& surface) {
  std::vector<double> heights;
  surface.ForEach([&](double /*x*/, double /*y*/, const Height& height) {
    if (height.count > 0) heights.push_back(height.mean);
  });
  return RangeOf({heights});
}

Range RangeOfTiles(const Surface& surface, bool of_y) {
  const std::vector<double> places = DistinctPlaces(surface, of_y);
  if (places.empty()) return {};
  return {TileAround(places, places.front()).low, TileAround(places, places.back()).high};
}

std::string DrawHeatMap(const Surface& surface, bool tiles, const Axis& x, const Axis& y) {
  // Several draws may share a place.
  std::map<std::pair<double, double>, Height> heights;
  surface.ForEach(
      [&](double at_x, double at_y, const Height& height) { heights[{at_x, at_y}].Merge(height); });
  const Range range = RangeOfHeights(surface);
  const std::vector<double> xs = DistinctPlaces(surface, false);
  const std::vector<double> ys = DistinctPlaces(surface, true);

  std::map<int, std::string> paths;  // By shade.
  for (const auto& [place, height] : heights) {
    std::string& path = paths[ShadeOf(height, range)];
    if (!tiles) {
      absl::StrAppendFormat(&path, "M%.1f %.1fv0", x.Place(place.first), y.Place(place.second));
      continue;
    }
    const Range across = TileAround(xs, place.first);
    const Range up = TileAround(ys, place.second);
    const std::int64_t width = NearestPixel(x, across.high) - NearestPixel(x, across.low);
    const std::int64_t tall = NearestPixel(y, up.low) - NearestPixel(y, up.high);
    if (width == 0 || tall == 0) continue;
    absl::StrAppend(&path, "M", NearestPixel(x, across.low), " ", NearestPixel(y, up.high), "h",
                    width, "v", tall, "h", -width, "z");
  }
  std::string svg;
  for (const auto& [shade, path] : paths) {
    const std::string colour = shade < 0 ? kNoValueColour : ScaleColour((shade + 0.5) / kShades);
    const double size = std::clamp(400 / std::sqrt(static_cast<double>(heights.size())), 3.0, 12.0);
    svg += tiles ? absl::StrFormat(R"(<path shape-rendering="crispEdges" fill="%s" d="%s"/>)",
                                   colour, path)
                 : absl::StrFormat(
                       R"(<path stroke="%s" stroke-width="%.2g" stroke-linecap="round" d="%s"/>)",
                       colour, size, path);
  }
  return svg;
}

}  // namespace malkus::cli
