#include "client/cli/report/html.h"

#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/report/style.h"

namespace malkus::cli {
namespace {

Html Each(const char* tag, const std::vector<Html>& items) {
  Html all;
  for (const Html& item : items) all += Html::Element(tag, item);
  return all;
}

}  // namespace

Html Html::Element(const char* tag, const Html& content, const char* classes) {
  Html element;
  element.markup_ =
      absl::StrCat("<", tag, *classes == '\0' ? "" : absl::StrCat(" class=\"", classes, "\""), ">",
                   content.markup_, "</", tag, ">");
  return element;
}

Html Html::Drawing(std::span<const Plot> plots) {
  Html drawing;
  drawing.markup_ = RenderSvg(plots);
  return drawing;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html Paragraph(const Html& content) { return Html::Element("p", content); }
Html Code(const Html& content) { return Html::Element("code", content); }
Html CodeBlock(const Html& content) { return Html::Element("pre", content); }
Html BulletList(const std::vector<Html>& items) { return Html::Element("ul", Each("li", items)); }
Html SideBySide(const std::vector<Html>& parts) {
  return Html::Element("div", Each("div", parts), "side-by-side");
}

Html Card(const Html& title, const Html& content) {
  return Html::Element("div", Html::Element("h3", title) + content, "card");
}

Html Table(const std::vector<std::vector<Html>>& rows, std::size_t first_number) {
  Html table;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    Html cells;
    for (std::size_t c = 0; c < rows[r].size(); ++c) {
      cells += Html::Element(r == 0 ? "th" : "td", rows[r][c], c >= first_number ? "number" : "");
    }
    table += Html::Element("tr", cells);
  }
  return Html::Element("div", Html::Element("table", table), "card table");
}

Html Figure(const std::vector<Plot>& plots, const Html& caption) {
  const bool wide = !plots.empty() && plots.front().width > 640;
  Html figure = Html::Element("div", Html::Drawing(plots), wide ? "wide" : "");
  if (!caption.markup().empty()) figure += Html::Element("figcaption", caption);
  return Html::Element("figure", figure, "card");
}

Html Tiles(const std::vector<Tile>& tiles) {
  constexpr std::array kClasses = {"card", "card good", "card doubtful", "card bad"};
  Html row;
  for (const Tile& tile : tiles) {
    row += Html::Element("div", Html::Element("strong", tile.value) + tile.label,
                         kClasses[static_cast<std::size_t>(tile.tone)]);
  }
  return Html::Element("div", row, "tiles");
}

Html TypesetTerm(const std::string& name) {
  // Only a product of powers is typeset. Anything else is shown as it was written.
  if (name.find_first_of("()+-/ <>=.") != std::string::npos) return Code(name);
  Html term;
  for (const absl::string_view factor :
       absl::StrSplit(absl::StrReplaceAll(name, {{"**", "^"}}), '*')) {
    const std::pair<std::string, std::string> power =
        absl::StrSplit(factor, absl::MaxSplits('^', 1));
    if (!term.markup().empty()) term += "\u2009";
    const bool number = !power.first.empty() && absl::ascii_isdigit(power.first[0]);
    term += number ? Html(power.first) : Html::Element("var", power.first);
    if (!power.second.empty()) term += Html::Element("sup", power.second);
  }
  return term;
}

Html TypesetEquation(const std::string& state, const std::vector<ShownTerm>& terms) {
  Html equation = Html::Element("var", state) + "′ =";
  for (const ShownTerm& term : terms) {
    const bool first = &term == &terms.front();
    Html shown = term.coefficient < 0 ? (first ? "−" : "− ") : (first ? "" : "+ ");
    const bool constant = term.name == "1";
    if (constant || std::abs(term.coefficient) != 1) {
      shown += TypesetNumber(CoefficientText(std::abs(term.coefficient)));
      if (!constant) shown += "\u2009";
    }
    if (!constant) shown += TypesetTerm(term.name);
    equation += " " + Html::Element("span", shown);
  }
  return Html::Element("div", terms.empty() ? equation + " 0" : equation, "equation");
}

HtmlPage::HtmlPage(const std::string& title, const Html& introduction)
    : title_(title),
      body_(Html::Element("header", Html::Element("div", "Malkus", "brand") +
                                        Html::Element("h1", title) + Paragraph(introduction))) {}

void HtmlPage::AddSection(const std::string& heading, const Html& content) {
  body_ += "\n" + Html::Element("section", Html::Element("h2", heading) + content);
}

std::string HtmlPage::Render() const {
  return absl::StrCat(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>)",
                      EscapeHtml(title_), "</title>\n<style>", kPageStyle, "</style>\n<main>",
                      body_.markup(), "</main>\n</html>\n");
}

}  // namespace malkus::cli
