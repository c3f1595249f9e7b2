#include "server/analysis/calibrate/petab/files.h"

#include <filesystem>

#include "server/io/encoding/encoding.h"
#include "server/language/flatten/analysis.h"

namespace malkus::calibrate::petab {
namespace {

constexpr std::size_t kLongestFileName = 4096;
// Even an empty table takes memory, and a list may name one file many times.
constexpr std::int64_t kLeastBytesOfTable = 1024;

std::string NormalName(const std::filesystem::path& path) {
  return path.lexically_normal().generic_string();
}

}  // namespace

Files::Files(const v1::ModelText& text, const base::Limits& limits)
    : text_(text), diagnostics_(limits) {
  for (const v1::File& each : text.imports()) {
    if (each.name().size() <= kLongestFileName) by_path_.emplace(NormalName(each.name()), &each);
  }
}

std::unique_ptr<Files> Files::Read(const v1::ModelSource& source, const base::Limits& limits) {
  const v1::File& file = source.text().file();
  if (std::ssize(file.content()) > limits.model_bytes || file.name().size() > kLongestFileName)
    return nullptr;
  const std::string text = encoding::DecodeFile(file.content());
  const bool has_keys =
      text.find("parameter_file") != text.npos || text.find("sbml_files") != text.npos;
  if (!has_keys || text.find("<sbml") != text.npos) return nullptr;
  std::unique_ptr<Files> files(new Files(source.text(), limits));
  const auto document = language::Document::Parse(file.name().empty() ? "problem" : file.name(),
                                                  file.content(), files->diagnostics_);
  if (!document) return files;
  if (!language::IsPetabIndex(document->root())) return nullptr;
  files->ReadTables(language::ReadPetabIndex(document->root(), files->diagnostics_));
  return files;
}

const v1::File* Files::Find(language::Document::Node name) {
  const std::string path = NormalName(std::filesystem::path(text_.file().name()).parent_path() /
                                      name.text().substr(0, kLongestFileName));
  const auto found = by_path_.find(path);
  if (found == by_path_.end()) {
    diagnostics_.MissingFile(
        name.position(), "",
        expr::Cat("no file ", expr::Quoted(path),
                  " came with the problem; does it exist, and can it be read?"),
        name.text());
    return nullptr;
  }
  bytes_ += std::max<std::int64_t>(std::ssize(found->second->content()), kLeastBytesOfTable);
  if (bytes_ <= diagnostics_.limits().model_bytes) return found->second;
  if (!diagnostics_.halted()) {
    diagnostics_.ErrorAt(
        name.position(), "",
        diagnostics_.OverLimit(language::Limit::kBytes, "the size of the problem's files"));
  }
  return nullptr;
}

std::vector<const Sheet*> Files::Sheets(const std::vector<language::Document::Node>& names,
                                        const Sheet::Columns& columns) {
  std::vector<const Sheet*> sheets;
  for (const language::Document::Node name : names) {
    const v1::File* const file = Find(name);
    if (file == nullptr || diagnostics_.halted()) continue;
    tables_.insert(file);
    sheets.push_back(&sheets_.emplace_back(file->name(), file->content(), columns, diagnostics_));
  }
  return sheets;
}

void Files::ReadTables(const language::PetabIndex& index) {
  for (const Sheet* each : Sheets(index.parameters, ParameterColumns()))
    AddParameters(*each, parameters_);
  for (const language::PetabIndex::Part& names : index.parts) {
    Tables& tables = parts_.emplace_back(Part{Find(names.model)}).tables;
    const std::int64_t errors = diagnostics_.error_count();
    for (const Sheet* each : Sheets(names.observables, ObservableColumns()))
      AddObservables(*each, diagnostics_.limits(), tables);
    for (const Sheet* each : Sheets(names.conditions, ConditionColumns()))
      AddConditions(*each, tables);
    // A fault in those would be one more in every row that refers to them.
    if (diagnostics_.error_count() > errors) continue;
    for (const Sheet* each : Sheets(names.measurements, MeasurementColumns()))
      AddMeasurements(*each, diagnostics_, tables);
    const auto is_taken = [](const MeasurementRow& each) { return each.value.has_value(); };
    if (!diagnostics_.failed() && std::ranges::none_of(tables.measurements, is_taken))
      diagnostics_.ErrorAt(names.measurements[0].position(), "", "there are no measurements");
  }
}

absl::Status Files::status() const { return language::StatusOf(diagnostics_, ""); }

v1::ModelSource Files::ModelOf(const Part& part) const {
  v1::ModelSource source;
  *source.mutable_text()->mutable_file() = *part.model;
  for (const v1::File& each : text_.imports()) {
    if (&each != part.model && !tables_.contains(&each))
      *source.mutable_text()->add_imports() = each;
  }
  return source;
}

}  // namespace malkus::calibrate::petab
