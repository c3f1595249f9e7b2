#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "server/analysis/identify/algebra/executor.h"
#include "server/service/rpc/call.h"

namespace malkus::service {

// Gives a fit, which blocks a thread of Lane::kFitting, its call's cancellation and the pools.
class FitExecutor final : public identify::Executor {
 public:
  using Reporter = std::function<void(std::string_view stage, double fraction)>;

  FitExecutor(Call& call, Reporter reporter) : call_(call), reporter_(std::move(reporter)) {}

  void Poll() override;
  void ForEach(int count, const std::function<void(int)>& job) override;
  void Compile(const std::function<void()>& job) override;
  // Passes on a new stage, and otherwise ten reports a second.
  void Report(std::string_view stage, double fraction) override;

 private:
  void RunOn(base::WorkerPool& pool, int count, const std::function<void(int)>& job);

  Call& call_;
  Reporter reporter_;
  std::string stage_;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace malkus::service
