// Damaged models: each is either refused with a reason, or is whole and survives export.

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "server/io/export/export.h"
#include "server/language/flatten/listing.h"
#include "server/language/flatten/prepare.h"
#include "tests/support/models.h"

namespace malkus::language {
namespace {

std::vector<std::string> SampleModels() {
  std::vector<std::string> paths;
  for (const char* folder : {"examples", "tests/cases/composite", "tests/cases/solver"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.path().parent_path() == "examples/petab") continue;  // A problem is no model.
      if (entry.path().extension() == ".yaml" || entry.path().filename() == "psymple.json")
        paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths);
  std::vector<std::string> texts;
  for (const std::string& path : paths) {
    texts.push_back(malkus::testing::ReadFile(path));
    if (!path.starts_with("examples")) continue;
    v1::ExportModelRequest request;
    request.mutable_model()->mutable_text()->mutable_file()->set_content(texts.back());
    request.set_format(v1::EXPORT_FORMAT_JSON);
    texts.push_back(exporter::Export(request, {}).value().files(0).content());
  }
  return texts;
}

// Replaces one word by another of the model or by something troublesome, or drops a line.
void Mutate(std::string& text, std::mt19937& random) {
  static constexpr const char* kIntruders[] = {"",
                                               "0",
                                               "-1",
                                               "1e308",
                                               "t",
                                               "index",
                                               "count",
                                               "[1, 2]",
                                               "\"[1, t, 3]\"",
                                               "{}",
                                               "[]",
                                               "null",
                                               "(",
                                               ",",
                                               "*a",
                                               "&a ",
                                               "replicate",
                                               "initial",
                                               "inputs",
                                               "outputs",
                                               "with",
                                               "use",
                                               "\"roll(x, 1)\"",
                                               "log(-1)",
                                               "\n",
                                               "\xFF"};
  static constexpr std::string_view kSeparators = " \n,:[]{}()*+-/\"";
  const auto word = [&] {
    const std::size_t first =
        std::min(text.find_first_not_of(
                     kSeparators, text.find_first_of(kSeparators, random() % (text.size() + 1))),
                 text.size());
    return std::pair(first, std::min(text.find_first_of(kSeparators, first), text.size()) - first);
  };
  const auto [at, length] = word();
  const auto [other, other_length] = word();
  switch (random() % 8) {
    case 0:
      text.erase(at, text.find('\n', at) - at);
      break;
    case 1:
    case 2:
    case 3:
      text.replace(at, length, kIntruders[random() % std::size(kIntruders)]);
      break;
    default:
      text.replace(at, length, text.substr(other, other_length));
  }
}

std::string Equations(const v1::ModelSource& source) {
  v1::CheckModelRequest request;
  *request.mutable_model() = source;
  const v1::CheckModelResponse response = Check(request, {});
  std::string equations;
  for (const v1::Equation& each : response.equations())
    equations += each.path() + " = " + each.expression() + "\n";
  return equations;
}

TEST(MutationTest, DamagedModelIsRefusedOrWhole) {
  const std::vector<std::string> samples = SampleModels();
  // Run with --gtest_shuffle --gtest_repeat=N for other seeds.
  std::mt19937 random(GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed()
                                              : 1);
  int accepted = 0;
  constexpr int kTrials = 6000;
  for (int trial = 0; trial < kTrials; ++trial) {
    v1::ExportModelRequest request;
    std::string& text = *request.mutable_model()->mutable_text()->mutable_file()->mutable_content();
    text = samples[trial % samples.size()];
    for (int changes = 1 + trial % 3; changes > 0; --changes) Mutate(text, random);
    const absl::StatusOr<Prepared> prepared = Prepare(request.model(), {});
    const std::string equations = Equations(request.model());
    if (!prepared.ok()) {
      ASSERT_TRUE(prepared.status().message().find("model:") == 0) << prepared.status().message();
      continue;
    }
    ++accepted;
    for (const auto format :
         {v1::EXPORT_FORMAT_YAML, v1::EXPORT_FORMAT_JSON, v1::EXPORT_FORMAT_LATEX}) {
      request.set_format(format);
      const auto exported = exporter::Export(request, {});
      ASSERT_TRUE(exported.ok()) << exported.status() << "\n" << text;
      v1::ModelSource again;
      *again.mutable_text()->mutable_file() = exported->files(0);
      if (format == v1::EXPORT_FORMAT_LATEX) continue;
      ASSERT_EQ(Equations(again), equations) << text;
    }
  }
  EXPECT_GT(accepted, kTrials / 20);
  EXPECT_LT(accepted, kTrials / 2);
}

}  // namespace
}  // namespace malkus::language
