#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/base/limits.h"
#include "translation.pb.h"

// libSBML is not safe for threads, cannot be interrupted, and crashes on some faulty files. So the
// server runs it in helper processes. Other programs run it in their own, one call at a time.
namespace malkus::sbml {

// The server calls this as it starts. Its main() must then answer the argument with the function.
void UseHelperProcesses(int most);
inline constexpr std::string_view kHelperArgument = "--sbml-process";
[[noreturn]] void RunHelperProcess();

// Recent answers are kept, since one request may read its model many times. It polls.
absl::StatusOr<std::shared_ptr<const Translation>> AskForTranslation(const Request& request,
                                                                     const base::Limits& limits);

}  // namespace malkus::sbml
