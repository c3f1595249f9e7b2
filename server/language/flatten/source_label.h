#pragma once

#include <optional>
#include <string>

#include "malkus/v1/model.pb.h"

// A surrogate's port may stand for a path of the full model that has another name. The port's
// description then reads "PATH in the full model", for people and for control laws alike.
namespace malkus::language {

void LabelSource(v1::Component& surrogate, const std::string& port, const std::string& path);

std::optional<std::string> SourceOf(const v1::Component& surrogate, const std::string& port);

}  // namespace malkus::language
