// Distillation from a request to a surrogate, on models whose equations are known.

#include "server/analysis/distill/distill.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "server/analysis/distill/plan.h"
#include "server/base/account.h"

namespace malkus::distill {
namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr char kOscillator[] =
    "{inputs: {k: 2, u: 0}, odes: {x: v, v: u - k*x - 0.3*v}, initial: {x: 1},"
    " simulation: {t_end: 20}}";

v1::DistillRequest RequestOf(const std::string& yaml) {
  v1::DistillRequest request;
  request.mutable_model()->mutable_text()->mutable_file()->set_content(yaml);
  return request;
}

void Vary(v1::DistillRequest& request, const char* path, const std::vector<double>& values) {
  v1::Variation& variation = *request.add_vary();
  variation.set_path(path);
  variation.mutable_values()->mutable_values()->Add(values.begin(), values.end());
}

std::map<std::string, double> TermsOf(const v1::FittedEquation& equation) {
  std::map<std::string, double> terms;
  for (const v1::FittedTerm& term : equation.terms()) terms[term.name()] = term.coefficient();
  return terms;
}

// The rows have no noise and lie within the solver's tolerance, so a right term is far closer.
auto Term(const char* name, double coefficient) {
  return Pair(name, DoubleNear(coefficient, 1e-4));
}

class DistillTest : public ::testing::Test {
 protected:
  absl::StatusOr<v1::FitResult> Try(const v1::DistillRequest& request) {
    return Distill(request, limits_, cache_, executor_, statistics_);
  }

  base::Limits limits_;
  codegen::Cache cache_;
  base::Executor executor_;
  solve::Statistics statistics_;
};

TEST_F(DistillTest, AVariedParameterBecomesAnInputAndIsValidatedBetweenItsValues) {
  v1::DistillRequest request = RequestOf(kOscillator);
  Vary(request, "k", {3, 4, 8});
  const v1::FitResult result = Try(request).value();
  EXPECT_THAT(TermsOf(result.equations(0)), ElementsAre(Term("v", 1)));
  EXPECT_THAT(TermsOf(result.equations(1)), ElementsAre(Term("v", -0.3), Term("x*k", -1)));
  // The model's own k = 2 lies outside the range that was fitted.
  EXPECT_EQ(result.surrogate().root().inputs(0).number(), 3);
  ASSERT_EQ(result.validation().held_out_size(), 2);
  EXPECT_EQ(result.validation().held_out(0).values(0).number(), 3.5);
  EXPECT_EQ(result.validation().held_out(1).values(0).number(), 6);
  EXPECT_EQ(statistics_.rows, 5 * 1001);
}

TEST_F(DistillTest, AnInputAtRestIsExcitedSoThatItsTermShows) {
  v1::DistillRequest request = RequestOf(kOscillator);
  request.add_states("position=x");
  request.add_states("v");
  request.add_inputs("u");
  const v1::FitResult result = Try(request).value();
  EXPECT_THAT(TermsOf(result.equations(1)),
              ElementsAre(Term("position", -2), Term("u", 1), Term("v", -0.3)));
  EXPECT_THAT(result.notes(), Contains(HasSubstr("nothing drives u")));
}

TEST_F(DistillTest, AFailedRunIsNamedAndItsWorkIsStillCounted) {
  // x = 1/(1 - k t), which passes all bounds at t = 1/k.
  v1::DistillRequest request =
      RequestOf("{inputs: {k: 0}, odes: {x: k*x**2}, initial: {x: 1}, simulation: {t_end: 1}}");
  Vary(request, "k", {0.5, 3});
  const absl::Status status = Try(request).status();
  EXPECT_TRUE(absl::IsAborted(status)) << status;
  EXPECT_THAT(status.message(), HasSubstr("with k = 3, the run failed at t = 0.333"));
  EXPECT_TRUE(status.GetPayload("type.googleapis.com/malkus.v1.RunFailure").has_value());
  EXPECT_EQ(statistics_.rows, 1001 + 334);
}

TEST_F(DistillTest, TooManyRowsAreRefusedBeforeAnyIsComputed) {
  v1::DistillRequest request = RequestOf(kOscillator);
  request.mutable_run()->set_dt(1e-8);
  EXPECT_THAT(Try(request).status().message(), HasSubstr("--max-fit-bytes"));
  EXPECT_EQ(cache_.misses(), 0);
}

TEST_F(DistillTest, ACancellationStopsItDuringARun) {
  base::MemoryBudget budget(std::int64_t{1} << 40);
  base::Account account(budget);
  const base::WorkingFor working(&account);
  std::vector<std::string> stages;
  base::Executor impatient(nullptr, nullptr, [&](std::string_view stage, double) {
    stages.emplace_back(stage);
    account.Cancel(absl::CancelledError("enough"));
  });
  v1::DistillRequest request = RequestOf(kOscillator);
  request.mutable_run()->set_dt(1e-4);
  EXPECT_THROW(Distill(request, limits_, cache_, impatient, statistics_).IgnoreError(),
               base::Interrupted);
  EXPECT_THAT(stages, ElementsAre("simulating"));
  EXPECT_LT(statistics_.rows, 200'001);
}

TEST(PlanTest, DoubtsASignalOnlyIfTheFitCannotSeeIt) {
  v1::DistillRequest request =
      RequestOf("{inputs: {u: 0}, odes: {x: u - x}, simulation: {t_end: 20, set: {u: sin(3*t)}}}");
  request.add_states("x");
  EXPECT_THAT(MakePlan(request, {}).value().doubts, ElementsAre(HasSubstr("u")));

  v1::DistillRequest with_term = request;
  with_term.mutable_options()->mutable_library()->add_terms("sin(3*t)");
  EXPECT_THAT(MakePlan(with_term, {}).value().doubts, IsEmpty());
  request.add_inputs("u");
  EXPECT_THAT(MakePlan(request, {}).value().doubts, IsEmpty());
}

}  // namespace
}  // namespace malkus::distill
