#pragma once

#include <string>

#include "client/cli/session/session.h"
#include "malkus/v1/model.pb.h"
#include "malkus/v1/run.pb.h"

namespace malkus::cli {

// MODEL and the run options, which fill those two parts of a request.
class RunFlags {
 public:
  // Declares MODEL.
  RunFlags(Flags& flags, v1::ModelSource& model, v1::RunOptions& options);
  // --set, --init, --input and --record.
  void DeclareOverrides();
  // Those, and the span, the tolerances, --solver and --stats.
  void DeclareOptions(Session& session);
  // --times and --rows-when.
  void DeclareRows();
  // --sample-time and --sheet, for the files of --input. The sheet is also that of `other_file`.
  void DeclareFileLayout(const std::string* other_file = nullptr);
  const std::string& sheet() const { return layout_.sheet(); }

  // Makes --interpolate apply to these inputs too, which the command drives in its own way.
  void InterpolateAlso(const google::protobuf::RepeatedPtrField<std::string>& inputs) {
    other_inputs_ = &inputs;
  }
  v1::Interpolation interpolation() const {
    return interpolate_ == "hold" ? v1::INTERPOLATION_HOLD : v1::INTERPOLATION_LINEAR;
  }

  // As it was typed.
  const std::string& model() const { return model_name_; }
  // After the parse: reads the model, its imports and the files of --input.
  absl::Status Read();

 private:
  Flags& flags_;
  v1::ModelSource& model_;
  v1::RunOptions& options_;
  std::string model_name_;
  google::protobuf::RepeatedPtrField<std::string> times_;
  const google::protobuf::RepeatedPtrField<std::string>* other_inputs_ = nullptr;
  v1::InputSignal layout_;
  std::string interpolate_ = "linear";
  std::string solver_ = "auto";
};

// Splits PATH=VALUE. False unless it has both.
bool SplitAssignment(const std::string& text, std::string& path, std::string& value);
// Adds PATH=VALUE to the definitions. `flag` and `shown` are for the error.
absl::Status Define(const char* flag, const char* shown, const std::string& text,
                    google::protobuf::RepeatedPtrField<v1::Definition>& definitions);

}  // namespace malkus::cli
