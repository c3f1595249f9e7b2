#include "server/base/messages.h"

#include <gtest/gtest.h>

#include <set>

namespace malkus::base {
namespace {

TEST(MessagesTest, AMarkKeepsItsFieldAndItsValue) {
  const std::string text = "give " + Mention("near", "x=1: <2") + Mention("q") + " now";
  const Mark first = FindMention(text).value();
  EXPECT_EQ(text.substr(0, first.start), "give ");
  EXPECT_EQ(first.field, "near");
  EXPECT_EQ(first.value, "x=1: <2");
  const Mark second = FindMention(text, first.end).value();
  EXPECT_EQ(second.start, first.end);
  EXPECT_EQ(second.field, "q");
  EXPECT_EQ(second.value, "");
  EXPECT_EQ(text.substr(second.end), " now");
  EXPECT_FALSE(FindMention(text, second.end));
}

TEST(MessagesTest, TextThatDiffersFromAMarkInOneByteOfItsKeyIsNone) {
  const std::string mark = Mention("q");
  for (std::size_t i = 0; i < mark.find("q:"); ++i) {
    std::string imitation = mark;
    imitation[i] = imitation[i + mark.find("q:") + 2] = imitation[i] == '0' ? '1' : '0';
    EXPECT_FALSE(FindMention(imitation)) << i;
  }
}

TEST(MessagesTest, NoCutSplitsACharacterOrAMark) {
  const std::string pieces[] = {"a", "ω", Mention("near", "é=1"), "€", Mention("q"), "z"};
  std::string text;
  std::set<std::size_t> borders = {0};
  for (const std::string& piece : pieces) borders.insert((text += piece).size());
  for (std::size_t head = 0; head < text.size(); ++head) {
    for (std::size_t tail = 0; head + tail < text.size(); ++tail) {
      const std::string longest_head = text.substr(0, *--borders.upper_bound(head));
      const std::string longest_tail = text.substr(*borders.lower_bound(text.size() - tail));
      ASSERT_EQ(Shortened(text, head, tail), longest_head + " ... " + longest_tail);
    }
  }
  EXPECT_EQ(Shortened(text, text.size()), text);
}

}  // namespace
}  // namespace malkus::base
