#include "server/language/read/load.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "server/base/poll.h"
#include "server/io/sbml/outline.h"
#include "server/language/read/builtins.h"
#include "server/language/read/petab_index.h"
#include "server/language/read/reader.h"
#include "server/language/read/sbml_reader.h"
#include "server/language/read/table_file.h"

namespace malkus::language {
namespace {

std::string NormalPath(const std::filesystem::path& path) {
  return path.lexically_normal().generic_string();
}

// Reads a file and, in place, each that it imports.
class Loader {
 public:
  Loader(const RunNames& run, Diagnostics& diagnostics) : run_(run), diagnostics_(diagnostics) {}

  void Offer(const v1::File& file) {
    files_.try_emplace(NormalPath(file.name()), file.name(), file.content());
  }

  bool Read(const std::string& name, std::string_view content, v1::Model& model) {
    const std::string path = NormalPath(name);
    return Read(files_.insert_or_assign(path, File{name, content}).first->second, {}, model);
  }

 private:
  struct File {
    File(std::string name, std::string_view content) : name(std::move(name)), content(content) {}

    std::string name;
    std::string_view content;
    bool parsed = false;
    std::optional<Document> document;
  };

  // Even an empty import takes memory, and imports of imports multiply.
  static constexpr std::int64_t kLeastBytesOfFile = 1024;

  bool Spend(std::int64_t bytes, Position at) {
    if (bytes_ + bytes <= diagnostics_.limits().model_bytes) return true;
    const char* what =
        reading_.empty() ? "the model's text" : "the model's text, with its imports written out,";
    diagnostics_.ErrorAt(at, "", diagnostics_.OverLimit(Limit::kBytes, what));
    return false;
  }

  bool ReadSbml(const File& file, Position imported_at, v1::Model& model) {
    const FindSentFile find = [this](const std::string& from, std::string_view written) {
      const auto found = files_.find(PathFrom(from, written));
      return found == files_.end() ? std::optional<SentFile>()
                                   : SentFile{found->second.name, found->second.content};
    };
    if (diagnostics_.halted() || !Spend(std::ssize(file.content), imported_at)) return false;
    std::int64_t bytes = 0;
    const bool is_read =
        ReadSbmlModel({file.name, file.content}, find, diagnostics_.limits().model_bytes - bytes_,
                      bytes, model, diagnostics_);
    bytes_ += std::max(bytes, kLeastBytesOfFile);
    return is_read;
  }

  bool Read(File& file, Position imported_at, v1::Model& model) {
    if (sbml::IsXml(file.content)) return ReadSbml(file, imported_at, model);
    if (!std::exchange(file.parsed, true) && Spend(std::ssize(file.content), imported_at)) {
      file.document = Document::Parse(file.name, file.content, diagnostics_);
    }
    if (!file.document) return false;
    const std::int64_t bytes =
        std::max(file.document->expanded_bytes(), reading_.empty() ? 0 : kLeastBytesOfFile);
    if (!Spend(bytes, imported_at)) return false;
    bytes_ += bytes;
    const Node root = file.document->root();
    reading_.push_back(&file);
    if (root.Find("object_data") || root.Find("ported_object")) {
      ReadPsympleModel(root, model, reading_.size() == 1 ? run_ : RunNames(), diagnostics_);
    } else if (IsPetabIndex(root)) {
      RefusePetab(root, model);
    } else if (root.Find("@type")) {
      ReadMessageJson(root, model, diagnostics_);
    } else {
      ReadYamlModel(
          root, model,
          [this](Node path, v1::Model& imported) {
            if (!Import(path, imported)) diagnostics_.MarkIncomplete(&imported);
          },
          diagnostics_);
    }
    FillTables(model);
    reading_.pop_back();
    return true;
  }

  // It is no model. Its missing files are reported all the same, since clients find them so.
  void RefusePetab(Node root, v1::Model& model) {
    const PetabIndex index = ReadPetabIndex(root, diagnostics_);
    diagnostics_.ErrorAt(
        root.position(), "",
        Cat("this is a PEtab problem, which can only be calibrated",
            index.parts.empty() ? "" : "; its model is " + Quoted(index.parts[0].model.text())));
    for (const Node name : index.Tables()) {
      if (const std::string path = PathOf(name.text()); !files_.contains(path))
        diagnostics_.MissingFile(name.position(), "", Missing(path), name.text());
    }
    for (const PetabIndex::Part& part : index.parts)
      Import(part.model, *model.add_imports()->mutable_model());
    diagnostics_.MarkIncomplete(&model);
  }

  static std::string PathFrom(const std::string& file, std::string_view written) {
    constexpr std::size_t kLongestPath = 4096;
    return NormalPath(std::filesystem::path(file).parent_path() / written.substr(0, kLongestPath));
  }
  // As the file that is being read means it.
  std::string PathOf(std::string_view written) const {
    return PathFrom(reading_.back()->name, written);
  }

  static std::string Missing(const std::string& path) {
    return Cat("no file ", Quoted(path),
               " came with the model; does it exist, and can it be read?");
  }

  // Puts the numbers of data files in place of their names, also in models that are written in.
  void FillTables(v1::Model& model) {
    for (v1::Import& import : *model.mutable_imports()) FillTables(*import.mutable_model());
    for (v1::Table& table : *model.mutable_tables()) {
      if (table.file().empty() || diagnostics_.IsIncomplete(&table) || diagnostics_.halted())
        continue;
      const std::string fault = FillTable(table);
      if (fault.empty()) continue;
      if (files_.contains(PathOf(table.file()))) {
        diagnostics_.Error({&table.file()}, table.name(), fault);
      } else {
        diagnostics_.MissingFile(diagnostics_.PositionOf(&table.file()), table.name(), fault,
                                 table.file());
      }
      diagnostics_.MarkIncomplete(&table);
    }
  }

  std::string FillTable(v1::Table& table) {
    if (table.x_size() + table.y_size() + table.z_size() > 0)
      return "a table has its numbers in a file, or under x and y, not both";
    const std::string path = PathOf(table.file());
    const auto found = files_.find(path);
    if (found == files_.end()) return Missing(path);
    const File& file = found->second;
    bytes_ += std::max<std::int64_t>(std::ssize(file.content), kLeastBytesOfFile);
    if (bytes_ > diagnostics_.limits().model_bytes)
      return diagnostics_.OverLimit(Limit::kBytes, "the model's text, with its data files,");
    return std::string(ReadTableFile(file.name, file.content, table).message());
  }

  bool Import(Node node, v1::Model& model) {
    const auto refuse = [&](const std::string& message) {
      diagnostics_.ErrorAt(node.position(), "", message);
      return false;
    };
    if (std::ssize(reading_) > diagnostics_.limits().component_depth) {
      return refuse(diagnostics_.OverLimit(Limit::kComponentDepth, "the nesting of imports"));
    }
    const std::string path = PathOf(node.text());
    const auto found = files_.find(path);
    if (found == files_.end()) {
      const std::string message = Cat("cannot import ", Quoted(node.text()), ": ", Missing(path));
      diagnostics_.MissingFile(node.position(), "", message, node.text());
      return false;
    }
    const auto first = std::ranges::find(reading_, &found->second);
    if (first == reading_.end()) return Read(found->second, node.position(), model);
    std::string cycle;
    for (auto each = first; each != reading_.end(); ++each)
      cycle += Cat(Quoted((*each)->name), " -> ");
    return refuse(diagnostics_.OverLimit(
        Limit::kComponentDepth,
        Cat("a file imports itself (", cycle, Quoted(found->second.name), "), so the nesting")));
  }

  const RunNames& run_;
  Diagnostics& diagnostics_;
  std::map<std::string, File> files_;
  std::vector<const File*> reading_;
  std::int64_t bytes_ = 0;
};

const v1::Model* LoadSource(const v1::ModelSource& source, const RunNames& run, v1::Model& storage,
                            Diagnostics& diagnostics) {
  switch (source.source_case()) {
    case v1::ModelSource::kModel:
      if (std::cmp_less_equal(source.model().ByteSizeLong(), diagnostics.limits().model_bytes)) {
        return &source.model();
      }
      diagnostics.Error({}, "", diagnostics.OverLimit(Limit::kBytes, "the size of the model"));
      return nullptr;
    case v1::ModelSource::kText: {
      constexpr std::size_t kLongestName = 4096;
      const v1::File& file = source.text().file();
      Loader loader(run, diagnostics);
      for (const v1::File& import : source.text().imports()) {
        if (import.name().size() <= kLongestName) loader.Offer(import);
      }
      const bool named = !file.name().empty() && file.name().size() <= kLongestName;
      return loader.Read(named ? file.name() : "model", file.content(), storage) ? &storage
                                                                                 : nullptr;
    }
    case v1::ModelSource::kBuiltin: {
      if (LoadBuiltin(source.builtin(), storage, diagnostics)) return &storage;
      if (diagnostics.failed()) return nullptr;
      Nearest nearest(source.builtin());
      for (const Builtin& builtin : Builtins()) nearest.Consider(builtin.name);
      diagnostics.Error(
          {}, "",
          Cat("there is no file or built-in model ", Quoted(source.builtin()), nearest.Hint()));
      return nullptr;
    }
    default:
      diagnostics.Error({}, "", "the request has no model");
      return nullptr;
  }
}

void ReplaceFunctions(std::span<const v1::Function> given, v1::Model& model,
                      Diagnostics& diagnostics) {
  absl::flat_hash_map<std::string, v1::Function*> functions;
  for (v1::Function& each : *model.mutable_functions()) functions[each.name()] = &each;
  for (const v1::Function& each : given) {
    if (const auto found = functions.find(each.name()); found != functions.end()) {
      *found->second = each;
      diagnostics.Mark(&found->second->expression(), {});  // It is no longer that of the file.
    } else if (!diagnostics.failed()) {
      diagnostics.Error({}, "set", Cat("the model has no function ", Quoted(each.name())));
    }
  }
}

}  // namespace

bool LoadBuiltin(const std::string& name, v1::Model& model, Diagnostics& diagnostics) {
  const std::span<const Builtin> all = Builtins();
  const auto found = std::ranges::find(all, name, &Builtin::name);
  return found != all.end() && Loader({}, diagnostics).Read(name + ".yaml", found->source, model);
}

const v1::Model* Load(const v1::ModelSource& source, v1::Model& storage, Diagnostics& diagnostics,
                      const v1::Overrides& overrides, std::span<const VariedPath> varied) {
  RunNames run;
  std::vector<v1::Function> functions;
  for (const v1::Definition& set : overrides.set()) {
    base::Poll();
    if (!SetsFunction(set)) {
      run.paths.insert(set.name());
    } else if (std::optional<v1::Function> function = ParseFunctionHead(set.name())) {
      function->set_expression(set.has_number() ? expr::NumberText(set.number())
                                                : set.expression());
      run.functions.insert(functions.emplace_back(*std::move(function)).name());
    } else {
      diagnostics.Error({}, "set", Cat(Quoted(set.name()), " is neither a path nor like f(a, b)"));
    }
  }
  for (const v1::InputSignal& input : overrides.inputs()) run.paths.insert(input.path());
  for (const VariedPath& each : varied) run.paths.insert(each.path);

  const v1::Model* model = LoadSource(source, run, storage, diagnostics);
  if (model == nullptr || functions.empty()) return model;
  if (model != &storage) storage = *model;
  ReplaceFunctions(functions, storage, diagnostics);
  return &storage;
}

}  // namespace malkus::language
