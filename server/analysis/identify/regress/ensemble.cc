#include "server/analysis/identify/regress/ensemble.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/prepare/statistics.h"

namespace malkus::identify {
namespace {

// Enough blocks to know a variance to a quarter, and few enough that they are independent.
constexpr std::size_t kBlocks = 40;
constexpr std::size_t kFewestBlocks = 5;
constexpr std::size_t kFewestRowsOfBlock = 4;
constexpr std::size_t kMostNumbersInBlocks = std::size_t{1} << 25;  // 256 MiB.
constexpr double kTailOfInterval = 0.025;

struct Member {
  int withheld = -1;           // A column.
  std::vector<double> chosen;  // For each column.
  std::vector<double> refit;   // For each of the equation's own columns.
};

Member DrawMember(const Regression& fit, int state, const std::vector<Factor>& blocks,
                  const std::vector<int>& own, std::uint64_t seed, int number) {
  // The standard fixes this generator's output, though not that of its distributions.
  std::seed_seq sequence = {seed & 0xFFFFFFFF, seed >> 32, static_cast<std::uint64_t>(number)};
  std::mt19937_64 random(sequence);
  std::vector<int> counts(blocks.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) ++counts[random() % blocks.size()];
  const std::size_t columns = blocks[0].columns();
  Factor factor(columns);
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    if (counts[b] > 0) factor.Add(blocks[b], counts[b]);
  }
  factor.Finish();

  Member member = {.refit = factor.Subset(own).Solve()};
  if (number % 2 == 0 || columns < 2) {
    member.chosen = fit.Select(state, factor);
    return member;
  }
  member.withheld = static_cast<int>(random() % columns);
  const auto offered = IndicesWhere(columns, [&](int c) { return c != member.withheld; });
  member.chosen = Scatter(fit.Select(state, factor.Subset(offered)), offered, columns);
  return member;
}

std::vector<TermStatistics> Summarise(const std::vector<Member>& members,
                                      const std::vector<int>& terms, const std::vector<int>& own,
                                      const std::vector<double>& equation, int blocks) {
  const double student =
      StudentQuantile(1 - kTailOfInterval, std::min(blocks - 1, static_cast<int>(members.size())));
  std::vector<TermStatistics> summary;
  for (int column = 0; column < std::ssize(terms); ++column) {
    std::vector<double> values;
    for (const Member& member : members) {
      if (member.withheld != column) values.push_back(member.chosen[column]);
    }
    const auto zeros = static_cast<double>(std::ranges::count(values, 0.0));
    TermStatistics statistics = {terms[column], 1 - zeros / static_cast<double>(values.size())};
    if (const auto at = std::ranges::find(own, column); at != own.end()) {
      const double estimate = equation[terms[column]];
      double squares = 0;
      for (const Member& member : members)
        squares += std::pow(member.refit[at - own.begin()] - estimate, 2);
      // Drawing B blocks from B understates the variance by (B - 1) / B.
      const double variance = squares / static_cast<double>(members.size()) * blocks / (blocks - 1);
      const double reach = student * std::sqrt(variance);
      statistics.low = estimate - reach;
      statistics.high = estimate + reach;
    } else if (statistics.inclusion > 0) {
      statistics.low = Quantile(values, kTailOfInterval);
      statistics.high = Quantile(values, 1 - kTailOfInterval);
    } else {
      continue;
    }
    summary.push_back(statistics);
  }
  return summary;
}

}  // namespace

absl::StatusOr<std::vector<std::vector<TermStatistics>>> RunEnsemble(Regression& fit,
                                                                     const Library& library,
                                                                     int members,
                                                                     std::uint64_t seed,
                                                                     base::Executor& executor) {
  const std::size_t width = library.size() + 1;
  const std::size_t room = kMostNumbersInBlocks / (width * (width + Factor::kWaitingRows));
  const std::size_t rows = RowCount(fit.pieces);
  const std::size_t count = std::min({kBlocks, room, rows / kFewestRowsOfBlock});
  if (count < kFewestBlocks) {
    return absl::InvalidArgumentError(
        room < kFewestBlocks
            ? absl::StrCat(library.size(), " candidate terms are too many for an ensemble")
            : absl::StrCat(rows, " rows are too few for an ensemble"));
  }
  std::vector<std::size_t> starts;  // Of each block but the first.
  for (std::size_t passed = 0; const Piece& piece : fit.pieces) {
    while (starts.size() + 1 < count &&
           (starts.size() + 1) * rows / count < passed + piece.size()) {
      starts.push_back(piece.begin + (starts.size() + 1) * rows / count - passed);
    }
    passed += piece.size();
  }
  const Grouping blocks = {
      static_cast<int>(count), [&](std::size_t row) {
        return static_cast<int>(std::ranges::upper_bound(starts, row) - starts.begin());
      }};

  std::vector<std::vector<TermStatistics>> statistics;
  const auto states = static_cast<int>(fit.coefficients.size());
  for (int state = 0; state < states; ++state) {
    const std::vector<int> terms = fit.Candidates(state);
    const std::vector<int> own = IndicesWhere(
        terms.size(), [&](int column) { return fit.coefficients[state][terms[column]] != 0; });
    const std::vector<Factor> factors = fit.Factors(state, terms, blocks);
    std::vector<Member> drawn(members);
    executor.Report("resampling", static_cast<double>(state) / states);
    executor.ForEach(members, [&](int number) {
      drawn[number] = DrawMember(fit, state, factors, own, seed, number);
    });
    statistics.push_back(Summarise(drawn, terms, own, fit.coefficients[state], blocks.count));
  }
  return statistics;
}

}  // namespace malkus::identify
