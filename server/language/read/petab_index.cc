#include "server/language/read/petab_index.h"

#include "server/language/read/reader.h"

namespace malkus::language {
namespace {

class PetabIndexReader : private Reader {
 public:
  explicit PetabIndexReader(Diagnostics& diagnostics) : Reader(diagnostics) {}

  PetabIndex Read(Node root) {
    PetabIndex index;
    if (const std::optional<Node> version = root.Find("format_version");
        version && version->text() != "1" && !version->text().starts_with("1.")) {
      Error(*version,
            Cat("this is PEtab version ", Quoted(version->text()), ", but only version 1 is read"));
      return index;
    }
    index.parameters = Files(root, "parameter_file");
    for (const Node part : Listed(root, "problems")) {
      if (!part.is_mapping()) {
        Expected(part, "a problem", "a mapping of keys such as sbml_files");
        continue;
      }
      const std::vector<Node> models = Files(part, "sbml_files");
      if (models.size() > 1) Error(models[1], "a problem has one model");
      if (models.empty()) continue;
      index.parts.push_back({models[0], Files(part, "condition_files"),
                             Files(part, "observable_files"), Files(part, "measurement_files")});
    }
    return index;
  }

 private:
  std::vector<Node> Listed(Node mapping, std::string_view key) {
    const std::optional<Node> list = mapping.Find(key);
    std::vector<Node> items = list ? Items(*list, key, "a list") : std::vector<Node>();
    if (items.empty() && !(list && list->is_mapping()))
      Error(list.value_or(mapping), Cat("a PEtab problem needs ", key));
    return items;
  }

  std::vector<Node> Files(Node mapping, std::string_view key) {
    std::vector<Node> files;
    for (const Node item : Listed(mapping, key))
      item.is_scalar() ? files.push_back(item) : Expected(item, key, "the name of a file");
    return files;
  }
};

}  // namespace

std::vector<Node> PetabIndex::Tables() const {
  std::vector<Node> all = parameters;
  for (const Part& part : parts) {
    for (const auto* each : {&part.conditions, &part.observables, &part.measurements})
      all.insert(all.end(), each->begin(), each->end());
  }
  return all;
}

bool IsPetabIndex(Node root) {
  return root.Find("problems") || root.Find("parameter_file") || root.Find("parameter_files");
}

PetabIndex ReadPetabIndex(Node root, Diagnostics& diagnostics) {
  return PetabIndexReader(diagnostics).Read(root);
}

}  // namespace malkus::language
