#include "malkus/model_source.h"

#include <expat.h>
#include <yaml.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/str_replace.h"
#include "client/cpp/src/input_file.h"
#include "server/io/encoding/encoding.h"

namespace malkus::client {
namespace {

namespace fs = std::filesystem;

// Far above any server's limit, so that only a mistake such as /dev/zero meets them.
constexpr std::size_t kMostModelBytes = std::size_t{256} << 20;
constexpr std::size_t kMostImports = 20'000;
constexpr std::size_t kDeepestYaml = 500;

absl::Status ReadModelFile(const std::string& path, v1::File& file) {
  file.set_name(path == "-" ? "<stdin>" : path);
  const InputFile input = OpenInput(path);
  if (input == nullptr) return CannotRead(path, errno);
  while (std::feof(input.get()) == 0) {
    if (!ReadMore(input, 4096, *file.mutable_content())) return CannotRead(file.name(), errno);
    if (file.content().size() > kMostModelBytes) return CannotRead(file.name(), EFBIG);
  }
  return absl::OkStatus();
}

// The server mends more than libyaml takes. Only the imports matter here, so this can be rough.
std::string Mended(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\t", " "},
                                    {"\u00A0", " "},
                                    {"\u0085", " "},
                                    {"\u2028", " "},
                                    {"\u2029", " "},
                                    {"\uFEFF", ""},
                                    {":,", ": ,"},
                                    {":}", ": }"},
                                    {":[", ": ["},
                                    {":{", ": {"},
                                    {"\\ud", "u"},
                                    {"\\uD", "u"}});
}

// Follows libyaml's events, and keeps the values under `imports` and each table's `file`. An import
// may be a model written in place, with files of its own. A PEtab problem names its tables and
// models.
class ImportFinder {
 public:
  // Nothing if libyaml refuses the text.
  std::optional<std::vector<std::string>> Run(const std::string& text) && {
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()),
                                 text.size());
    yaml_event_t event;
    for (bool more = true; more && yaml_parser_parse(&parser, &event) != 0;
         yaml_event_delete(&event)) {
      Handle(event);
      more = event.type != YAML_STREAM_END_EVENT && open_.size() < kDeepestYaml;
    }
    const bool unreadable = parser.error != YAML_NO_ERROR;
    yaml_parser_delete(&parser);
    return unreadable ? std::nullopt : std::optional(std::move(paths_));
  }

 private:
  enum class Role : std::uint8_t { kModel, kImports, kTables, kProblems, kPaths, kOther };
  struct Collection {
    Role role;
    bool is_mapping;
    bool at_value = false;
    std::string key;
  };

  static bool NamesPetabFiles(const Collection& mapping) {
    if (mapping.role == Role::kModel) return mapping.key == "parameter_file";
    return mapping.role == Role::kProblems && mapping.key.ends_with("_files") &&
           mapping.key != "visualization_files";
  }

  Role RoleOfNext() const {
    if (open_.empty()) return Role::kModel;
    const Collection& parent = open_.back();
    if (!parent.is_mapping || parent.key == "<<") return parent.role;
    if (parent.role == Role::kImports) return Role::kModel;
    if (NamesPetabFiles(parent)) return Role::kPaths;
    if (parent.role != Role::kModel)
      return parent.role == Role::kProblems ? Role::kOther : parent.role;
    return parent.key == "imports"    ? Role::kImports
           : parent.key == "tables"   ? Role::kTables
           : parent.key == "problems" ? Role::kProblems
                                      : Role::kOther;
  }

  void Handle(const yaml_event_t& event) {
    if (event.type == YAML_MAPPING_START_EVENT || event.type == YAML_SEQUENCE_START_EVENT) {
      return open_.push_back({RoleOfNext(), event.type == YAML_MAPPING_START_EVENT});
    }
    if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT)
      open_.pop_back();
    if (open_.empty()) return;
    Collection& mapping = open_.back();
    const std::string text = event.type == YAML_SCALAR_EVENT
                                 ? reinterpret_cast<const char*>(event.data.scalar.value)
                                 : "";
    if (mapping.role == Role::kPaths && !text.empty()) return paths_.push_back(text);
    if (!mapping.is_mapping) return;
    if (!mapping.at_value) mapping.key = text;
    const bool is_path = mapping.role == Role::kImports ||
                         (mapping.role == Role::kTables && mapping.key == "file") ||
                         NamesPetabFiles(mapping);
    if (mapping.at_value && is_path && !text.empty()) paths_.push_back(text);
    mapping.at_value = !mapping.at_value;
  }

  std::vector<Collection> open_;
  std::vector<std::string> paths_;
};

// The files of an SBML model's external models.
std::vector<std::string> SourcesInSbml(std::string_view text) {
  // Editors put blank lines before the XML declaration.
  text.remove_prefix(std::min(text.find('<'), text.size()));
  struct Finder {
    std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser{
        XML_ParserCreateNS("UTF-8", ' '), XML_ParserFree};
    std::vector<std::string> paths;
  } finder;
  XML_SetUserData(finder.parser.get(), &finder);
  XML_SetStartDoctypeDeclHandler(finder.parser.get(), [](void* self, auto...) {
    XML_StopParser(static_cast<Finder*>(self)->parser.get(), XML_FALSE);
  });
  XML_SetStartElementHandler(finder.parser.get(),
                             [](void* self, const char* name, const char** attributes) {
                               if (!std::string_view(name).ends_with(" externalModelDefinition"))
                                 return;
                               for (; *attributes != nullptr; attributes += 2) {
                                 const std::string_view key = attributes[0];
                                 std::string_view path = attributes[1];
                                 if (path.starts_with("file:"))
                                   path.remove_prefix(path.starts_with("file://") ? 7 : 5);
                                 if (key.substr(key.rfind(' ') + 1) == "source")
                                   static_cast<Finder*>(self)->paths.emplace_back(path);
                               }
                             });
  XML_Parse(finder.parser.get(), text.data(), static_cast<int>(text.size()), XML_TRUE);
  return std::move(finder.paths);
}

std::vector<std::string> ImportsOf(const std::string& content) {
  const std::string text = encoding::DecodeFile(content);
  if (text.find(":externalModelDefinition") != text.npos ||
      text.find("<externalModelDefinition") != text.npos) {
    if (std::vector<std::string> paths = SourcesInSbml(text); !paths.empty()) return paths;
  }
  if (text.find("imports") == text.npos && text.find("file") == text.npos) return {};
  if (auto paths = ImportFinder().Run(text)) return *std::move(paths);
  return ImportFinder().Run(Mended(text)).value_or(std::vector<std::string>());
}

void AddImports(v1::ModelText& text) {
  std::set<fs::path> seen = {fs::path(text.file().name()).lexically_normal()};
  std::size_t bytes = 0;
  for (int next = -1; next < text.imports_size(); ++next) {
    const v1::File& importer = next < 0 ? text.file() : text.imports(next);

    const fs::path folder = fs::path(importer.name()).parent_path();
    for (const std::string& written : ImportsOf(importer.content())) {
      if (seen.size() > kMostImports || bytes > kMostModelBytes) return;
      const fs::path name = (folder / written).lexically_normal();
      std::error_code error;
      v1::File file;
      // Read by the path as written, since ".." after a symbolic link is not what it seems.
      if (!seen.insert(name).second || !fs::is_regular_file(folder / written, error) ||
          !ReadModelFile(fs::absolute(folder / written, error), file).ok()) {
        continue;
      }
      file.set_name(name.generic_string());
      bytes += file.content().size();
      *text.add_imports() = std::move(file);
    }
  }
}

}  // namespace

absl::StatusOr<v1::ModelSource> LoadModelSource(const std::string& model) {
  v1::ModelSource source;
  std::error_code error;
  const fs::file_status status = fs::status(model, error);
  const std::size_t name = model.starts_with("std.") && model != "std.yaml" ? 4 : 0;
  const bool looks_like_name = model != "-" && model.find_first_of("./", name) == std::string::npos;
  if (looks_like_name && (!fs::exists(status) || fs::is_directory(status))) {
    source.set_builtin(model);
    return source;
  }
  v1::ModelText& text = *source.mutable_text();
  if (absl::Status read = ReadModelFile(model, *text.mutable_file()); !read.ok()) return read;
  AddImports(text);
  return source;
}

}  // namespace malkus::client
