// The client library's names for the fields that the server's messages name.

#include "malkus/mentions.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "malkus/simulation_client.h"
#include "malkus/v1/identification.pb.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string InBrackets(const v1::Mention& mention) { return "«" + mention.field() + "»"; }

TEST(MentionsTest, AConnectionNamesTheFieldsOfAnErrorAndOfItsDetails) {
  const TestServer server;
  const v1::SimulateRequest request = RequestFor("{inputs: [ü, w], odes: {x: ü + w}}", 1, 1);
  const absl::Status plain = client::SimulationClient(server.Connect()).Simulate(request).status();
  EXPECT_THAT(std::string(plain.message()), HasSubstr("a value with `options.overrides.set`\n"));

  const absl::Status named = client::SimulationClient(server.Connect({.field_namer = InBrackets}))
                                 .Simulate(request)
                                 .status();
  const v1::Problems problems = client::ErrorDetail<v1::Problems>(named).value();
  ASSERT_EQ(problems.problems_size(), 2);
  EXPECT_EQ(named.message(), problems.problems(0).text() + "\n" + problems.problems(1).text());
  EXPECT_THAT(problems.problems(1).text(), HasSubstr("a value with «options.overrides.set»\n"));
  EXPECT_THAT(problems.problems(1).message(), HasSubstr("a value with «options.overrides.set»"));

  // The mentions have moved with the text, so it can be named again.
  const auto as_the_server = [](const v1::Mention& each) { return "`" + each.field() + "`"; };
  EXPECT_EQ(client::NameFields(named, as_the_server), plain);
  EXPECT_EQ(client::NameFields(plain, [](const v1::Mention&) { return ""; }), plain);
}

TEST(MentionsTest, AMentionThatFitsNoTextIsPassedOver) {
  v1::FitResult result;
  result.add_notes("`a` `b`");
  result.add_notes("`a` `b`");
  const auto add = [&](const char* text, std::uint32_t index, int start, int end) {
    v1::Mention& mention = *result.add_mentions();
    mention.set_text(text);
    mention.set_index(index);
    mention.set_start(start);
    mention.set_end(end);
    mention.set_field("x");
  };
  add("hints", 0, 0, 3);
  add("rows_used", 0, 0, 3);
  add("notes", 2, 0, 3);
  add("notes", 0xFFFFFFFF, 0, 3);
  add("notes", 0, 3, 0);
  add("notes", 0, 4, 8);
  add("notes", 1, 0, 3);
  add("notes", 1, 4, 7);
  client::NameFields(result, InBrackets);
  EXPECT_THAT(result.notes(), ElementsAre("`a` `b`", "«x» «x»"));
}

}  // namespace
}  // namespace malkus::testing
