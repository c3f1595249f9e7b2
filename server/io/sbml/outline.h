#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/base/limits.h"

// A first, streaming pass over an SBML file. libSBML builds a tree, recurses through it and would
// resolve entities, so it sees only what this pass has let through.
namespace malkus::sbml {

// Whether a file opens as XML does, in any encoding.
bool IsXml(std::string_view content);
// As UTF-8, with \n for line ends.
std::string XmlText(std::string_view content);

struct Outline {
  struct Spot {
    int line = 1;
    int column = 1;
  };
  struct Fault {
    Spot spot;
    std::string message;
  };
  struct Submodel {
    std::string model;
    Spot spot;
  };
  // A model, or the definition of one.
  struct Model {
    Spot spot;
    std::int64_t elements = 0;
    std::vector<Submodel> submodels;
    // Of an external one: its file as written, and its id there, which is empty for the main model.
    std::optional<std::string> source;
    std::string id_at_source;
  };

  // With blanks for the XML declaration, and for notes and annotations.
  std::string text;
  std::map<std::string, Model> models;  // By id.
  std::string main;
  std::optional<Fault> fault;  // If there is one, the rest is incomplete.
};

Outline OutlineOf(std::string text, const base::Limits& limits);

}  // namespace malkus::sbml
