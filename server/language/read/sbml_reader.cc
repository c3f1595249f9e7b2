#include "server/language/read/sbml_reader.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "server/base/poll.h"
#include "server/io/sbml/helper.h"
#include "server/io/sbml/outline.h"

namespace malkus::language {
namespace {

// The time that libSBML takes to flatten a hierarchy grows as the square of its XML elements.
constexpr std::int64_t kMostElementsInSubmodels = 100'000;

class SbmlReader {
 public:
  SbmlReader(const FindSentFile& find, std::int64_t most_bytes, std::int64_t& bytes,
             Diagnostics& diagnostics)
      : find_(find), most_bytes_(most_bytes), bytes_(bytes), diagnostics_(diagnostics) {}

  bool Run(const SentFile& main, v1::Model& model) {
    const std::int64_t errors = diagnostics_.error_count();
    Open(main, {});
    // Each file that is opened joins the list.
    for (std::size_t i = 0; i < files_.size() && !diagnostics_.halted(); ++i)
      OpenSources(static_cast<int>(i));
    if (diagnostics_.error_count() > errors) return false;
    const sbml::Outline& outline = files_[0].outline;
    const auto top = outline.models.find(outline.main);
    request_.set_is_hierarchy(top != outline.models.end() && !top->second.submodels.empty());
    if (request_.is_hierarchy() && !Measure(0, outline.main, At(0, {}), 0)) return false;
    request_.set_most_bytes(diagnostics_.limits().model_bytes);
    for (int i = 0; File & file : files_)
      request_.mutable_files(i++)->set_text(std::move(file.outline.text));
    const auto translation = sbml::AskForTranslation(request_, diagnostics_.limits());
    if (!translation.ok()) {
      diagnostics_.ErrorAt(
          At(0, {}), "",
          Cat("libSBML has crashed on this model (", std::string(translation.status().message()),
              "); is it valid SBML?"));
      return false;
    }
    if (!Report(**translation)) return false;
    model.ParseFromString((*translation)->model());
    MarkAll(**translation, model);
    bytes_ = std::max(bytes_, std::ssize((*translation)->model()));
    return true;
  }

 private:
  struct File {
    std::string name;
    int number = 0;  // Among the diagnostics'.
    sbml::Outline outline;
    std::map<std::string, int> sources;
    std::map<std::string, std::int64_t> sizes;  // Of its models, with their submodels.
  };

  Position At(int file, sbml::Outline::Spot spot) const {
    return {files_[file].number, spot.line, spot.column};
  }
  Position At(const sbml::Location& location) const {
    return At(location.file(), {location.line(), location.column()});
  }

  std::optional<int> Open(const SentFile& sent, Position named_at) {
    if (const auto known = numbers_.find(sent.name); known != numbers_.end()) return known->second;
    if ((bytes_ += std::ssize(sent.content)) > most_bytes_) {
      diagnostics_.ErrorAt(named_at, "", diagnostics_.OverLimit(Limit::kBytes, "the model's text"));
      return std::nullopt;
    }
    const int number = numbers_[sent.name] = static_cast<int>(files_.size());
    std::string text = sbml::XmlText(sent.content);
    File& file = files_.emplace_back(File{sent.name, diagnostics_.AddFile(sent.name, text)});
    file.outline = sbml::OutlineOf(std::move(text), diagnostics_.limits());
    request_.add_files();
    if (const auto& fault = file.outline.fault)
      diagnostics_.ErrorAt(At(number, fault->spot), "", fault->message);
    return number;
  }

  void OpenSources(int number) {
    File& file = files_[number];
    for (const auto& [id, model] : file.outline.models) {
      if (!model.source || file.outline.fault || diagnostics_.halted()) continue;
      const Position at = At(number, model.spot);
      std::string_view path = *model.source;
      if (path.starts_with("file:")) path.remove_prefix(path.starts_with("file://") ? 7 : 5);
      if (path.find("://") != path.npos || path.starts_with("urn:")) {
        diagnostics_.ErrorAt(
            at, id,
            Cat("the source ", Quoted(path),
                " is not fetched; save that model as a file, and give the file's path"));
      } else if (const std::optional<SentFile> sent = find_(file.name, path); !sent) {
        diagnostics_.MissingFile(at, id,
                                 Cat("no file ", Quoted(path),
                                     " came with the model; does it exist, and can it be read?"),
                                 path);
      } else if (const std::optional<int> opened = Open(*sent, at)) {
        file.sources[*model.source] = *opened;
        sbml::Request::Source& source = *request_.mutable_files(number)->add_sources();
        source.set_written(*model.source);
        source.set_file(*opened);
      }
    }
  }

  // Counts the elements that a model would have once it is flat, before libSBML makes them.
  std::optional<std::int64_t> Measure(int number, const std::string& id, Position used_at,
                                      int depth) {
    base::Poll();
    const auto refuse = [&](const std::string& message) {
      diagnostics_.ErrorAt(used_at, "", message);
      return std::nullopt;
    };
    File& file = files_[number];
    const auto found = file.outline.models.find(id);
    if (found == file.outline.models.end())
      return refuse(Cat(Quoted(file.name), " has no model with the id ", Quoted(id)));
    if (depth > diagnostics_.limits().component_depth) {
      return refuse(diagnostics_.OverLimit(Limit::kComponentDepth, "the nesting of submodels") +
                    "; does a model contain itself?");
    }
    if (const auto known = file.sizes.find(id); known != file.sizes.end()) return known->second;
    const sbml::Outline::Model& model = found->second;
    if (model.source) {
      const int other = file.sources.at(*model.source);
      return Measure(other,
                     model.id_at_source.empty() ? files_[other].outline.main : model.id_at_source,
                     At(number, model.spot), depth + 1);
    }
    std::int64_t in_submodels = 0;
    for (const auto& [used, spot] : model.submodels) {
      const std::optional<std::int64_t> size = Measure(number, used, At(number, spot), depth + 1);
      if (!size) return std::nullopt;
      if ((in_submodels += *size) <= kMostElementsInSubmodels) continue;
      used_at = At(number, spot);
      return refuse(Cat("the submodels of one model may have at most ", kMostElementsInSubmodels,
                        " XML elements in all"));
    }
    return file.sizes[id] = model.elements + in_submodels;
  }

  bool Report(const sbml::Translation& translation) {
    for (int left = translation.errors_size();
         const sbml::Translation::Remark& each : translation.errors()) {
      const bool is_limit = --left == 0 && translation.is_too_large();
      diagnostics_.ErrorAt(
          At(each.location()), each.path(),
          is_limit ? diagnostics_.OverLimit(Limit::kBytes, each.message()) : each.message());
    }
    for (const sbml::Translation::Remark& each : translation.warnings()) {
      diagnostics_.Mark(&each, At(each.location()));
      diagnostics_.WarnRuns({&each}, each.path(), each.message());
    }
    return translation.errors().empty();
  }

  void MarkAll(const sbml::Translation& translation, const v1::Model& model) {
    absl::flat_hash_map<std::string_view, Position> positions;
    for (const sbml::Translation::Mark& each : translation.marks())
      positions[each.key()] = At(each.location());
    const auto find = [&](std::string_view key, Position otherwise) {
      const auto found = positions.find(key);
      return found == positions.end() ? otherwise : found->second;
    };
    const auto mark = [this](Position at, const auto&... parts) {
      (diagnostics_.Mark(&parts, at), ...);
    };
    const auto mark_value = [&](const v1::Definition& each, Position at) {
      each.has_expression() ? mark(at, each, each.expression()) : mark(at, each);
    };
    const v1::Component& root = model.root();
    const Position top = At(0, {});
    mark(top, model, root);
    for (const auto* list :
         {&root.inputs(), &root.outputs(), &root.odes(), &root.unknowns(), &root.initial()}) {
      const bool starts = list == &root.inputs() || list == &root.initial();
      for (const v1::Definition& each : *list) {
        const Position at = find(each.name(), top);
        mark(at, each.name());
        mark_value(each, find(starts ? "0=" + each.name() : each.name() + "=", at));
      }
    }
    for (const v1::Function& each : model.functions())
      mark(find(each.name(), top), each.name(), each.expression());
    for (int i = 0; i < root.equations_size(); ++i)
      mark(find(Cat("equations[", i, "]"), top), root.equations(i));
    for (int i = 0; const v1::Event& event : root.events()) {
      const Position at = find(Cat("events[", i++, "]"), top);
      mark(at, event, event.when());
      if (!event.delay().empty()) mark(at, event.delay());
      if (!event.priority().empty()) mark(at, event.priority());
      for (const v1::Definition& each : event.set()) mark_value(each, at);
    }
  }

  const FindSentFile& find_;
  const std::int64_t most_bytes_;
  std::int64_t& bytes_;
  Diagnostics& diagnostics_;
  std::deque<File> files_;
  std::map<std::string, int> numbers_;  // By name.
  sbml::Request request_;
};

}  // namespace

bool ReadSbmlModel(const SentFile& file, const FindSentFile& find, std::int64_t most_bytes,
                   std::int64_t& bytes, v1::Model& model, Diagnostics& diagnostics) {
  return SbmlReader(find, most_bytes, bytes, diagnostics).Run(file, model);
}

}  // namespace malkus::language
