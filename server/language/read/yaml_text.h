#pragma once

#include <string>
#include <string_view>

// The text of a model file, before and after libyaml has seen it.
namespace malkus::language {

// UTF-8 with \n for line ends, and without what libyaml refuses though it means nothing: tabs on
// lines that hold at most a comment, no-break spaces, and JSON's surrogate pairs.
std::string CleanYaml(std::string_view bytes);

// libyaml follows YAML 1.1 in refusing {a:, b:[1]}. This adds the spaces that it wants.
std::string WithSpacesAfterColons(std::string_view text);

// What a modeller can do about a syntax error, given libyaml's words for it and the line.
std::string ExplainYamlError(std::string_view problem, std::string_view context,
                             std::string_view line);

}  // namespace malkus::language
