#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags.h"
#include "malkus/v1/identification.pb.h"

namespace malkus::cli {

// What `fit` and `distill` share: the options of the fit, and where its result goes.
class FitFlags {
 public:
  void DeclareOutputs(Flags& flags);
  void DeclareOptions(Flags& flags);

  // Also checks that the outputs can be written, and would replace none of `sources`.
  absl::StatusOr<v1::FitOptions> Options(const std::vector<std::string>& sources) const;

  // Prints the remarks and the equations, and writes the files. `subject` is for the report's
  // title.
  absl::Status Deliver(const v1::FitResult& result, const std::string& subject) const;

 private:
  absl::Status FillLibrary(v1::TermLibrary& library) const;

  std::string output_;
  std::string report_;
  bool json_ = false;
  std::optional<double> after_;
  std::optional<std::uint64_t> degree_;
  std::optional<std::uint64_t> fourier_;
  std::vector<std::string> terms_;
  std::vector<std::string> excluded_;
  std::vector<std::string> fixed_;
  std::optional<double> threshold_;
  std::optional<double> ridge_;
  std::optional<std::uint64_t> ensemble_;
  std::optional<std::uint64_t> seed_;
  bool no_validate_ = false;
};

}  // namespace malkus::cli
