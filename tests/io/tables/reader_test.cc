#include "server/io/tables/reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "server/io/tables/channels.h"

namespace malkus::tables {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

// The names and values of time and of the data columns, or the first fault among them.
struct Reading {
  std::vector<std::string> names;
  std::vector<std::vector<double>> values;
  std::string error;
};

Reading Read(const std::string& bytes, std::size_t part = 1 << 20) {
  const auto reader = MakeReader("f");
  absl::Status status;
  for (std::size_t at = 0; status.ok() && at < bytes.size(); at += part) {
    status = reader->Append(std::string_view(bytes).substr(at, part));
  }
  absl::StatusOr<Table> table = status.ok() ? reader->Finish() : status;
  if (table.ok()) table = Widen(*std::move(table));
  const absl::StatusOr<int> time = table.ok() ? table->FindTime() : table.status();
  if (!time.ok()) return {.error = std::string(time.status().message())};
  std::vector<int> columns = table->DataColumns(*time);
  columns.insert(columns.begin(), *time);
  Reading reading;
  for (const int c : columns) {
    const Column& column = table->columns[c];
    if (!column.fault.ok()) return {.error = std::string(column.fault.message())};
    reading.names.push_back(column.name);
    reading.values.push_back(column.values);
  }
  return reading;
}

std::string Utf16(const std::string& ascii, bool big_endian) {
  std::string wide;
  for (const char c : ascii) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

template <typename Number>
std::string Npy(const std::string& dictionary, const std::vector<Number>& numbers,
                bool swapped = false) {
  std::string bytes = std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(dictionary.size()) +
                      '\0' + dictionary;
  for (const Number number : numbers) {
    auto raw = std::bit_cast<std::array<char, sizeof(Number)>>(number);
    if (swapped) std::ranges::reverse(raw);
    bytes.append(raw.begin(), raw.end());
  }
  return bytes;
}

std::vector<std::string> FormsOfOneTable() {
  const std::string plain = "t,x,y\n0,1.5,-2\n0.5,2.25,1000.5\n1,3,4\n";
  const std::string rows = plain.substr(6);
  return {
      plain,
      "\xEF\xBB\xBF" + plain,
      "\xFF\xFE" + Utf16(plain, false),
      "\xFE\xFF" + Utf16(plain, true),
      Utf16(plain, false),
      Utf16(plain, true),
      std::string("\xFF\xFE\0\0", 4) + Utf16(Utf16(plain, false), false),
      "t [\xB5s],x,y\n" + rows + "# caf\xE9",
      "t,x,y\r\n0,1.5,-2\r\n0.5,2.25,1000.5\r\n1,3,4",
      "t,x,y\r0,1.5,-2\r0.5,2.25,1000.5\r1,3,4\r",
      "t;x;y\n0;1,5;-2\n0,5;2,25;1000,5\n1;3;4\n",
      "sep=;\nt;x;y\n0;1,500;-2\n0,500;2,250;1.000,5\n1;3;4\n",
      "t\tx\ty\n0\t1.5\t-2\n0.5\t2.25\t1,000.5\n1\t3\t4\n",
      "t x y\n0 1,5 -2\n0,5 2,25 1000,5\n1 3 4\n",
      "  t    x      y\n  0    1.5   -2\n  0.5  2.25   1.0005D+03\n  1    +3      4\n",
      "t (s) x [m] y [m/s]\n0 1.5 -2\n0.5 2.25 1000.5\n1 3 4\n",
      std::string("\"t\", \"x\", \"y\"\n\"0\", \"1,5\", \"\u22122\"\n") +
          "\"0,5\", \"2,25\", \"1000,5\"\n1 , 3 , 4\n",
      "t,x,y,\n0,1.5,-2,\n0.5,2.25,1000.5,\n1,3,4,\n",
      "Rig 3, run 7, 3\" pipe\nRate,100,Hz\n\n" + plain,
      "t,x,y\n0 s,1.5 mm,(2)\n0.5 s,2.25 mm,1000.5\n1 s,3 mm,4\n",
      "Title,,\n,,\nt,x,y\ns,m,m/s\n" + rows + ",,\n",
      "t,x,y\n[s],[furlong],[-]\n" + rows + "End of data\n",
      "# made by hand\nt,x,y\n0,1.5,-2\n\n# a remark\n0.5,2.25,1000.5\n1,3,4\n",
      "# three short words\n# t x y\n" + rows,
      "# t,x,y\n" + rows,
      "\"t\n(s)\",x,y\n" + rows,
      ",t,x,y\n0,0,1.5,-2\n1,0.5,2.25,1000.5\n2,1,3,4\n",
      "\"t\" \"x\" \"y\"\n\"1\" 0 1.5 -2\n\"2\" 0.5 2.25 1000.5\n\"3\" 1 3 4\n",
      "# four words stand here\n\"t\" \"x\" \"y\"\n\"7\" 0 1.5 -2\n\"4\" 0.5 2.25 1000.5\n\"9\" 1 "
      "3 4\n",
      "x,t,y\nfirst,1.5,0,-2\nsecond,2.25,0.5,1000.5\nthird,3,1,4\n",
      "x y t\n1 1.5 -2 0\n2 2.25 1000.5 0.5\n3 3 4 1\n",
      "t,channel,value\n1,x,3\n0,y,-2\n0,x,1.5\n0.5,y,1000.5\n0.5,x,2.25\n1,y,4\n",
      "name;unit;t;value\nx;m;0;1,5\nx;m;0,5;2,25\nx;m;1;3\ny;V;0;-2\ny;V;0,5;1000,5\ny;V;1;4\n",
      "run,x,t,remark,y\na,1.5,0,\"ok, \"\"fine\"\"\",-2\na,2.25,0.5,,1000.5\na,3,1,late,4\n",
      "t,x,y\n2024-02-28T23:59:59.5Z,1.5,-2\n2024-02-29T01:00:00+01:00,2.25,1000.5\n2024-02-29 "
      "00:00:00.5,3,4\n",
      "t x y\n2025-01-01 10:00:00 1.5 -2\n2025-01-01 10:00:00.5 2.25 1000.5\n2025-01-01 10:00:01 3 "
      "4\n",
      Npy<double>("{'descr': [('t', '<f8'), ('x', '<f8'), ('y', '<f8')], 'fortran_order': False, "
                  "'shape': (3,), }",
                  {0, 1.5, -2, 0.5, 2.25, 1000.5, 1, 3, 4}),
  };
}

TEST(ReaderTest, ReadsEveryFormOfATableAlikeWhereverItIsCut) {
  for (const std::string& form : FormsOfOneTable()) {
    for (const std::size_t part : {1, 7, 4096}) {
      const Reading reading = Read(form, part);
      EXPECT_THAT(reading.names, ElementsAre("t", "x", "y")) << form << reading.error;
      EXPECT_THAT(reading.values, ElementsAre(ElementsAre(0, 0.5, 1), ElementsAre(1.5, 2.25, 3),
                                              ElementsAre(-2, 1000.5, 4)))
          << form;
    }
  }
}

TEST(ReaderTest, LongFilesDoNotDependOnTheCutsEither) {
  std::string text = "t;x\r\n";
  for (int i = 0; i < 3000; ++i)
    text += std::to_string(i) + ";" + (i < 2999 ? "1,250" : "0,5") + "\r\n";
  for (const std::size_t part : {1, 513}) {
    const Reading reading = Read("\xFF\xFE" + Utf16(text, false), part);
    ASSERT_EQ(reading.values.size(), 2) << reading.error;
    // Only the last row shows that the comma is decimal.
    EXPECT_EQ(std::ranges::count(reading.values[1], 1.25), 2999);
  }
  EXPECT_THAT(Read(text + "2999;1\r\n", 1).error, HasSubstr("f:3002:1: time repeats"));
}

TEST(ReaderTest, MakesValidNamesOfHeadings) {
  EXPECT_THAT(
      Read("Time (s),Angular speed [rad/s],b.m[3],2nd,pi,ω,v (m/s),v "
           "(km/h),H\xF6he\n0,1,2,3,4,5,6,7,8\n")
          .names,
      ElementsAre("Time", "Angular_speed", "b_m_3", "x2nd", "pi_", "ω", "v_m_s", "v_km_h", "Höhe"));
  EXPECT_THAT(Read("0.0,1,2\n0.1,3,4\n").names, ElementsAre("t", "x1", "x2"));
  EXPECT_THAT(Read("T,Time\n300,0\n290,1\n").names, ElementsAre("Time", "T"));
}

TEST(ReaderTest, ReadsMatricesOfAnyOrderAndType) {
  const auto expected = ElementsAre(ElementsAre(1, 2, 3), ElementsAre(-4, 5, 6));
  EXPECT_THAT(Read(Npy<float>("{'descr': '<f4', 'fortran_order': True, 'shape': (3, 2), }",
                              {1, 2, 3, -4, 5, 6}))
                  .values,
              expected);
  EXPECT_THAT(Read(Npy<std::int16_t>("{'descr': '>i2', 'fortran_order': False, 'shape': (3, 2), }",
                                     {1, -4, 2, 5, 3, 6}, true))
                  .values,
              expected);
}

TEST(ReaderTest, BytesThatAreNotUtf8AreLatin1AsWindowsWritesIt) {
  EXPECT_THAT(Read("t,\xA3\x8Akoda,ω\n0,\x96"
                   "1,2\xA0"
                   "000\n")
                  .names,
              ElementsAre("t", "Škoda", "ω"));
  EXPECT_THAT(Read("t,x,y\n0,\x96"
                   "1,2\xA0"
                   "000\n")
                  .values,
              ElementsAre(ElementsAre(0), ElementsAre(-1), ElementsAre(2000)));
}

TEST(ReaderTest, CountsSecondsBetweenDatesOfEveryForm) {
  constexpr double kDay = 86'400;
  const std::vector<std::tuple<std::string, std::string, double>> cases = {
      {"20250131", "20250201", kDay},
      {"20240228", "20240301", 2 * kDay},
      {"202512312359", "202601010001", 120},
      {"20251231235959", "20260101000001", 2},
      {"20251231T235800Z", "20260101T000100Z", 180},
      {"20251231T2358", "20260101T010000.25+0100", 120.25},
      {"2025-12", "2026-02", 62 * kDay},
      {"2025/12", "2026/1", 31 * kDay},
      {"31.12.2025", "1.1.2026", kDay},
      {"31 Oct 2025", "01-NOV-2025", kDay},
      {"31-OCT-2025", "November 2, 2025", 2 * kDay},
      {"2025-06-01 11:59 AM", "2025-06-01 12:01:00 PM", 120},
      {"2025-06-01 12:00:00 UTC", "2025-06-01 09:00:00,1 -03:00", 0.1},
      {"23:59:59", "24:00:01", 2},
      {"0:00:00", "100:00:00", 360'000},
  };
  for (const auto& [first, second, seconds] : cases) {
    for (const std::string heading : {"t", "date", "when"}) {
      const Reading reading = Read(heading + ";x\n" + first + ";1\n" + second + ";2\n");
      EXPECT_THAT(reading.values, ElementsAre(ElementsAre(0, seconds), ElementsAre(1, 2)))
          << heading << " " << first << " " << reading.error;
    }
  }
  for (const char* text : {"date,time,x\n20251231,23:59:00,1\n20260101,00:01:00,2\n",
                           "date time x\n20251231 23:59:00 1\n20260101 00:01:00 2\n",
                           "time,x\n2025-12-31,23:59:00,1\n2026-01-01,00:01:00,2\n"}) {
    EXPECT_THAT(Read(text).values, ElementsAre(ElementsAre(0, 120), ElementsAre(1, 2))) << text;
  }
  EXPECT_THAT(Read("month,x\n202512,1\n202601,2\n").values[0], ElementsAre(0, 31 * kDay));
}

TEST(ReaderTest, DigitsThatMayCountSomethingStayNumbers) {
  for (const std::string heading : {"t [ms]", "time_us", "seconds"}) {
    EXPECT_THAT(Read(heading + ",x\n20250131,1\n20250201,2\n").values[0],
                ElementsAre(20250131, 20250201));
  }
  EXPECT_THAT(Read("t,x\n20250131,1\n20250132,2\n").values[0], ElementsAre(20250131, 20250132));
  EXPECT_THAT(Read("t,x\n200001,1\n200002,2\n").values[0], ElementsAre(200001, 200002));
  EXPECT_THAT(Read("t,x\n0,20250131\n1,20250201\n").values[1], ElementsAre(20250131, 20250201));
}

TEST(ReaderTest, DatesAsRowNamesOfRAreTheTimeUnlessAColumnIs) {
  const std::string rows = "\"1978-01-22\" 1 5\n\"1978-01-24\" 6 7\n";
  const Reading days = Read("## B = in bed\n## taken by hand\n\"B\" \"day\"\n" + rows);
  EXPECT_THAT(days.names, ElementsAre("day", "B"));
  EXPECT_THAT(days.values, ElementsAre(ElementsAre(5, 7), ElementsAre(1, 6)));
  const Reading dates = Read("\"B\" \"C\"\n" + rows);
  EXPECT_THAT(dates.names, ElementsAre("row_names", "B", "C"));
  EXPECT_THAT(dates.values[0], ElementsAre(0, 172'800));
}

TEST(ReaderTest, AColumnOfStatesOrRunsMakesNoLongTable) {
  EXPECT_THAT(Read("t,value,quality\n0,1,ok\n1,2,bad\n2,3,ok\n3,4,bad\n").names,
              ElementsAre("t", "value"));
  EXPECT_THAT(Read("t,x,signal\n0,1,red\n1,2,red\n2,3,green\n3,4,green\n").names,
              ElementsAre("t", "x"));
  EXPECT_THAT(Read("t,run,x\n0,a,1\n1,a,2\n0,b,3\n1,b,4\n").error, HasSubstr("runs backwards"));
}

TEST(ReaderTest, MissingCellsAreNaN) {
  EXPECT_THAT(Read("t,x\n0,1\n1,\n2,NaN\n3,#N/A\n4,2\n").values[1],
              ElementsAre(1, IsNan(), IsNan(), IsNan(), 2));
}

TEST(ReaderTest, ChannelsMayHaveTimesOfTheirOwnUnlessTheGapsWouldFillTheMemory) {
  EXPECT_THAT(Read("t,channel,value\n0,a,1\n1,b,2\n2,a,3\n").values,
              ElementsAre(ElementsAre(0, 1, 2), ElementsAre(1, IsNan(), 3),
                          ElementsAre(IsNan(), 2, IsNan())));
  std::string many = "t,channel,value\n";
  for (int row = 0; row < 6000; ++row)
    many += std::to_string(row) + ",c" + std::to_string(row % 3000) + ",1\n";
  EXPECT_THAT(Read(many).error, HasSubstr("are sampled at different times"));
}

TEST(ReaderTest, SaysWhereAndWhyAFileIsRefused) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "f:1:1: the file is empty"},
      {"t,x\n", "no rows of numbers"},
      {"t,x\n0,1\n\n1,2\n1,3\n", "f:5:1: time repeats"},
      {"t,x\n0,1\n2,2\n1,3\n", "f:4:1: time runs backwards"},
      {"t,x\n0,1.O\n1,2\n2,3\n", "f:2:2: \"1.O\" in column x is not a number"},
      {"t,x\nabout 0,1\n1,2\n2,3\n", "f:2:1: \"about 0\" in column t is not a number"},
      {"t,x\n0,1 m\n1,2 mm\n", "f:3:2: x is in \"m\", but this cell is in \"mm\""},
      {"t,x\n0,1\n1,inf\n", "f:3:2: x is infinite"},
      {"t,x,y\n0,1,2\n1,2,3\n2,3\n", "f:4:3: this row has 2 cells"},
      {"t,x,y\n0,1\n1,2,3\n2,3,4\n", "f:2:3: this row has 2 cells"},
      {"t,x\n0,1\nt,x\n1,2\n", "f:3:1: \"t,x\" stands among the rows"},
      {"t,x\n0,5,1,5\n1,5,2,5\n", "f:1:1: the header has 2 names, but the rows have 4 cells"},
      {"t;x\n0;1,234\n1;2,345\n", "f:2:2: \"1,234\" is ambiguous"},
      {"t;x\n0,5;1.234\n1,5;2.345\n", "f:2:2: \"1.234\" is ambiguous"},
      {"t;x\n0;1.5\n1;2,5\n", "f:3:2: \"2,5\" has another decimal mark"},
      {"date,x\n01/02/2025,1\n01/03/2025,2\n",
       "f:2:1: \"01/02/2025\" may have the day or the month first"},
      {"date,x\n20250228,1\n20250229,2\n", "f:3:1: 20250229 is not a valid date"},
      {"date,x\n2025-01-01,1,2\n2025-01-02,3,4\n", "the header has 2 names, but the rows have 3"},
      {"t,x\n0,1,2\n1,3,4\n", "the header has 2 names, but the rows have 3"},
      {"t,channel,value\n0,a,1\n0,b,2\n0,a,3\n", "f:4:1: time repeats: \"a\" has a second value"},
      {"t,channel,value\n0,a,1\n0,b,2\n1,,3\n", "f:4:2: this row has no channel"},
      {"t,x\n#DIV/0!,1\n1,2\n2,3\n", "f:2:1: \"#DIV/0!\" in column t is not a number"},
      {"t,x,x\n0,1,2\n", "f:1:3: columns 2 and 3 are both headed \"x\""},
      {"t,x\n0,\"1\n1,2\n", "f:2:1: a quote opens and never closes"},
      {"PK\x03\x04", "zip archive"},
      {Npy<double>("{'descr': '<f8', 'fortran_order': False, 'shape': (3, 2), }", {1, 2}),
       "ends after 2 of its 6"},
      {Npy<double>("{'descr': '<c16', 'fortran_order': False, 'shape': (3, 2), }", {}),
       "not real numbers"},
      {Npy<double>("{'descr': '<f8', 'fortran_order': False, 'shape': (3, 5000), }", {}),
       "transpose it"},
  };
  for (const auto& [bytes, message] : cases)
    EXPECT_THAT(Read(bytes).error, HasSubstr(message)) << bytes;
}

TEST(ReaderTest, DamagedFilesGiveAPlaceOrAWholeTable) {
  std::mt19937 random(1);
  const std::string alphabet = std::string("0123456789,;.\t \"\n#-eT:(['\xFF") + '\0';
  for (const std::string& form : FormsOfOneTable()) {
    for (int trial = 0; trial < 300; ++trial) {
      std::string bytes = form;
      for (int edit = 0; edit <= trial % 4; ++edit) {
        bytes.replace(random() % bytes.size(), random() % 3, random() % 2,
                      alphabet[random() % alphabet.size()]);
      }
      const Reading reading = Read(bytes);
      if (reading.values.empty()) {
        ASSERT_THAT(reading.error,
                    ::testing::ContainsRegex("^f(:[0-9]+:[0-9]+: |: column | has no )"))
            << bytes;
      }
      for (const auto& column : reading.values)
        ASSERT_EQ(column.size(), reading.values[0].size()) << bytes;
    }
  }
}

TEST(SignalTest, TakesTheNamedColumnOrTheOnlyOne) {
  EXPECT_THAT(ReadSignal("f", "t,a,u\n0,1,2\n1,3,4\n", "plant.u")->values, ElementsAre(2, 4));
  EXPECT_THAT(ReadSignal("f", "t,a\n0,1\n1,3\n", "u")->values, ElementsAre(1, 3));
  EXPECT_THAT(ReadSignal("f", "t,a,speed\n0,1,2\n", "sped").status().ToString(),
              HasSubstr("did you mean"));
  EXPECT_THAT(ReadSignal("f", "t,u\n0,1\n1,\n", "u").status().ToString(), HasSubstr("f:3:2"));
}

TEST(SignalTest, TakesItsOwnChannelOfALongTable) {
  for (const std::string header : {"time,channel,value", "t,what,y", "Zeit,Kanal,Wert"}) {
    for (const char* rows : {"\n0,u,1\n0.5,v,70\n1,u,3\n1.5,v,80\n",  // In turns.
                             "\n0,v,70\n0,u,1\n1,v,80\n1,u,3\n",      // At the same times.
                             "\n0,v,70\n1,v,80\n1,u [V],3\n0,u [V],1\n"}) {
      const absl::StatusOr<Signal> signal = ReadSignal("f", header + rows, "plant.u");
      ASSERT_TRUE(signal.ok()) << header << rows << signal.status();
      EXPECT_THAT(signal->t, ElementsAre(0, 1));
      EXPECT_THAT(signal->values, ElementsAre(1, 3));
    }
  }
  // Dates count from the earliest, so that all channels share one clock.
  EXPECT_THAT(ReadSignal("f", "time,tag,value\n10:00:05,u,1\n10:00:09,u,3\n10:00:00,v,7\n", "u")->t,
              ElementsAre(5, 9));
}

TEST(SignalTest, NeverMixesChannels) {
  const std::string rows = "\n0,a,1\n1,b,70\n2,a,3\n3,b,80\n";
  for (const std::string& table :
       {"time,channel,value" + rows, "t,what,y" + rows, "t,sensor,u" + rows,
        std::string("t,channel,u\n0,1,1\n1,2,70\n2,1,3\n3,2,80\n")}) {
    EXPECT_THAT(ReadSignal("f", table, "u").status().ToString(),
                HasSubstr("These are the channels"))
        << table;
  }
  // A state of the rig beside the only data column, or beside the input's own, is no channel.
  EXPECT_THAT(ReadSignal("f", "t,power,mode\n0,1,a\n1,2,a\n2,3,b\n3,4,b\n", "u")->values,
              ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(ReadSignal("f", "t,mode,u" + rows, "u")->values, ElementsAre(1, 70, 3, 80));
}

}  // namespace
}  // namespace malkus::tables
