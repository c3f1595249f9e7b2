#pragma once

#include <string>
#include <string_view>

// Turns a model's text into XML, in such a way that it cannot leave its attribute.
namespace malkus::exporter {

// The text as a parser gives back a name: a control character, which it cannot have, is a space.
std::string XmlLine(std::string_view text);

// ` name="value"`, or nothing for an empty value.
std::string XmlAttribute(std::string_view name, std::string_view value);
std::string XmlAttribute(std::string_view name, double value);

}  // namespace malkus::exporter
