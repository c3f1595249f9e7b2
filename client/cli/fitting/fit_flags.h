#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/files.h"
#include "client/cli/flags.h"
#include "malkus/v1/identification.pb.h"

namespace malkus::cli {

// What `fit` and `distill` share: the options of the fit, and where its result goes.
class FitFlags {
 public:
  void DeclareOutputs(Flags& flags);
  void DeclareOptions(Flags& flags);

  bool has_ensemble() const { return ensemble_ > 0U; }
  absl::StatusOr<v1::FitOptions> Options() const;
  // After the inputs have been read, and before the fit.
  absl::Status OpenOutputs();

  // Prints the remarks and the equations, and writes the files. `subject` is for the report's
  // title.
  absl::Status Deliver(const v1::FitResult& result, const std::string& subject);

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
  Output equations_;
  Output model_;
  Output page_;
};

}  // namespace malkus::cli
