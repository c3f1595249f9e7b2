#include "server/io/export/c/declarations.h"

#include <utility>

#include "server/base/poll.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {

using expr::Cat;

CDeclarations::CDeclarations(const v1::Model& model, const CSymbols& symbols, std::uint64_t seed)
    : model_(model), symbols_(symbols), system_(symbols.system), seed_(seed) {
  for (const v1::PortLabel& label : model.root().ports()) port_labels_[label.name()] = &label;
}

std::string CDeclarations::Title() const {
  const std::string& description = model_.root().description();
  return CComment(Cat(model_.name().empty() ? "A model" : model_.name(),
                      description.empty() ? "" : ": ", description));
}

std::string CDeclarations::About(const std::string& path, const std::string& identifier,
                                 std::int64_t count) const {
  base::Poll();
  std::string text = identifier == path || identifier.ends_with("_" + path) ? "" : path;
  const auto add = [&](const std::string& more) {
    text += Cat(text.empty() || more.empty() ? "" : ", ", more);
  };
  if (count > 1) add(expr::Counted(count, "element"));
  if (const auto label = port_labels_.find(path); label != port_labels_.end()) {
    add(label->second->description());
    if (!label->second->unit().empty()) add("in " + label->second->unit());
  }
  return CComment(text, "  ");
}

std::string CDeclarations::Member(const std::string& path, const std::string& identifier,
                                  int size) const {
  return Cat(About(path, identifier, 1), "  ", symbols_.real, " ", identifier,
             size == expr::kScalar ? "" : Cat("[", size, "]"), ";\n");
}

std::string CDeclarations::OrUnused(std::string members) const {
  if (!members.empty()) return members;
  return Cat("  ", symbols_.real, " unused;  // C has no empty struct.\n");
}

bool CDeclarations::IsSeed(std::size_t parameter) const {
  return std::cmp_equal(parameter, system_.seed_parameter);
}

std::string CDeclarations::NumberList(std::span<const double> values) const {
  std::string list;
  for (const double value : values) list += Cat(list.empty() ? "" : ", ", symbols_.Number(value));
  return Cat("{", list, "}");
}

std::string CDeclarations::Parameters() const {
  std::string code;
  for (std::size_t i = 0; i < symbols_.members.size(); ++i) {
    const std::string& member = symbols_.members[i];
    if (member.empty()) continue;
    const auto& [path, values] = system_.parameters[i];
    const bool is_array = symbols_.array_members.contains(i);
    code += IsSeed(i)
                ? Cat("  unsigned long long ", member, ";\n")
                : Member(path, member, is_array ? static_cast<int>(values.size()) : expr::kScalar);
  }
  return OrUnused(std::move(code));
}

std::string CDeclarations::Data() const {
  std::string code;
  for (std::size_t i = 0; i < symbols_.members.size(); ++i) {
    if (symbols_.members[i].empty()) continue;
    const std::vector<double>& values = system_.parameters[i].values;
    code += CLines(Cat(".", symbols_.members[i], " = ",
                       IsSeed(i)                            ? std::to_string(seed_) + "ULL"
                       : symbols_.array_members.contains(i) ? NumberList(values)
                                                            : symbols_.Number(values[0]),
                       ","),
                   "    ");
  }
  code = Cat("const ", symbols_.prefix, "_parameters ", symbols_.prefix, "_defaults = {",
             code.empty() ? "0" : "\n" + code, "};\n\n");
  for (std::size_t i = 0; i < symbols_.tables.size(); ++i) {
    if (!symbols_.used_tables.contains(i)) continue;
    const expr::Table& table = system_.graph.tables()[i];
    code += Cat("static const ", symbols_.real, " ", symbols_.tables[i], "[2][", table.x.size(),
                "] = {\n", CLines(NumberList(table.x) + ",", "    "),
                CLines(NumberList(table.y) + ",", "    "), "};\n\n");
  }
  return code;
}

}  // namespace malkus::exporter
