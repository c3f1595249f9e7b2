#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "server/identify/workplace.h"
#include "server/service/call.h"

namespace malkus::service {

// Gives a fit, which blocks a thread of Lane::kFitting, its call's cancellation and the pools.
class FitWorkplace final : public identify::Workplace {
 public:
  using Reporter = std::function<void(std::string_view stage, double fraction)>;

  FitWorkplace(Call& call, Reporter reporter) : call_(call), reporter_(std::move(reporter)) {}

  void Poll() override;
  void ForEach(int count, const std::function<void(int)>& job) override;
  void Compile(const std::function<void()>& job) override;
  // Passes on a new stage, and otherwise ten reports a second.
  void Report(std::string_view stage, double fraction) override;

 private:
  void RunOn(runtime::WorkerPool& pool, int count, const std::function<void(int)>& job);

  Call& call_;
  Reporter reporter_;
  std::string stage_;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace malkus::service
