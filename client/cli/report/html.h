#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "client/cli/io/text.h"
#include "client/cli/report/plot.h"

namespace malkus::cli {

// A piece of a page. Strings convert to it by being escaped, so users' text stays text.
class Html {
 public:
  Html() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Html(const std::string& text) : markup_(EscapeHtml(text)) {}
  Html(const char* text) : markup_(EscapeHtml(text)) {}
  // NOLINTEND(google-explicit-constructor)

  // <tag class="classes">content</tag>
  static Html Element(const char* tag, const Html& content, const char* classes = "");
  static Html Drawing(std::span<const Plot> plots);

  Html& operator+=(const Html& more);
  friend Html operator+(Html first, const Html& second) { return first += second; }
  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

Html Paragraph(const Html& content);
Html Code(const Html& content);
// Lines to be typed.
Html CodeBlock(const Html& content);
Html BulletList(const std::vector<Html>& items);
// The first row is the heading. Columns from `first_number` on are aligned as numbers.
Html Table(const std::vector<std::vector<Html>>& rows, std::size_t first_number = 1);
// The plots are stacked.
Html Figure(const std::vector<Plot>& plots, const Html& caption = {});
// Side by side, where the screen is wide enough.
Html SideBySide(const std::vector<Html>& parts);
// A card with a title.
Html Card(const Html& title, const Html& content);

// A figure that sums up, for a row of them at the top of a page.
struct Tile {
  enum class Tone : std::uint8_t { kPlain, kGood, kDoubtful, kBad };
  Html value;
  Html label;
  Tone tone = Tone::kPlain;
};
Html Tiles(const std::vector<Tile>& tiles);

// One term of an equation. Its name is spelled as in models: `1`, `x`, `x**2*y`.
struct ShownTerm {
  double coefficient;
  std::string name;
};
// Typeset, as state′ = a·x − b·x²·y, with coefficients to four digits.
Html TypesetEquation(const std::string& state, const std::vector<ShownTerm>& terms);
Html TypesetTerm(const std::string& name);

// One self-contained file: no script, nothing fetched, light or dark as the reader's system is.
class HtmlPage {
 public:
  HtmlPage(const std::string& title, const Html& introduction);

  void Add(const Html& content) { body_ += content; }
  void AddSection(const std::string& heading, const Html& content);
  std::string Render() const;

 private:
  std::string title_;
  Html body_;
};

}  // namespace malkus::cli
