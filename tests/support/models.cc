#include "tests/support/models.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

#include "server/language/flatten/prepare.h"

namespace malkus::testing {

v1::Overrides ToOverrides(const Changes& changes) {
  v1::Overrides overrides;
  const auto add = [](const auto& pairs, auto* definitions) {
    for (const auto& [path, value] : pairs) {
      v1::Definition* definition = definitions->Add();
      definition->set_name(path);
      definition->set_expression(value);
    }
  };
  add(changes.set, overrides.mutable_set());
  add(changes.init, overrides.mutable_init());
  for (const std::string& path : changes.record) overrides.add_record(path);
  overrides.set_rows_when(changes.rows_when);
  return overrides;
}

std::shared_ptr<const engine::System> SystemFromYaml(std::string_view text,
                                                     const Changes& changes) {
  v1::ModelSource source;
  source.mutable_text()->mutable_file()->set_content(std::string(text));
  const auto prepared = language::Prepare(source, ToOverrides(changes));
  if (!prepared.ok()) throw std::runtime_error(std::string(prepared.status().message()));
  return prepared->system;
}

std::shared_ptr<const engine::System> SystemFromFile(const std::string& path,
                                                     const Changes& changes) {
  return SystemFromYaml(ReadFile(path), changes);
}

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace malkus::testing
