#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "malkus/v1/model.pb.h"
#include "server/analysis/calibrate/petab/tables.h"
#include "server/language/read/petab_index.h"

namespace malkus::calibrate::petab {

// A PEtab problem, as its files give it.
class Files {
 public:
  struct Part {
    const v1::File* model = nullptr;
    Tables tables;
  };

  // Null if the source is no PEtab problem. The source must outlive the result.
  static std::unique_ptr<Files> Read(const v1::ModelSource& source, const base::Limits& limits);

  // As language::Prepare() describes it, with all that cells have reported so far. The rest needs
  // this to be OK.
  absl::Status status() const;
  bool failed() const { return diagnostics_.failed(); }

  const Listed<Parameter>& parameters() const { return parameters_; }
  const std::vector<Part>& parts() const { return parts_; }
  // With the files that it may import.
  v1::ModelSource ModelOf(const Part& part) const;

 private:
  Files(const v1::ModelText& text, const base::Limits& limits);

  // Null after an error.
  const v1::File* Find(language::Document::Node name);
  std::vector<const Sheet*> Sheets(const std::vector<language::Document::Node>& names,
                                   const Sheet::Columns& columns);
  void ReadTables(const language::PetabIndex& index);

  const v1::ModelText& text_;
  language::Diagnostics diagnostics_;
  std::map<std::string, const v1::File*> by_path_;
  absl::flat_hash_set<const v1::File*> tables_;
  std::int64_t bytes_ = 0;
  std::deque<Sheet> sheets_;
  Listed<Parameter> parameters_;
  std::vector<Part> parts_;
};

}  // namespace malkus::calibrate::petab
