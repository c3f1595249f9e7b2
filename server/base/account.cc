#include "server/base/account.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "server/base/allocator.h"
#include "server/base/poll.h"
#include "server/base/worker_pool.h"

namespace malkus::base {
namespace {

constexpr std::int64_t kDepositBytes = std::int64_t{1} << 20;
// What a request may hold beyond its share before a full budget ends it.
constexpr std::int64_t kOverdraftBytes = kDepositBytes / 2;
// Poll() charges no smaller change, which keeps locks out of inner loops.
constexpr std::int64_t kMeterStepBytes = std::int64_t{64} << 10;

struct ThreadMeter {
  absl::Status Settle() {
    const std::int64_t change = BalanceOfThread() - charged;
    charged += change;
    return account == nullptr || change == 0 ? absl::OkStatus() : account->Charge(change);
  }

  Account* account = nullptr;
  const std::function<bool()>* is_needed = nullptr;
  std::int64_t charged = 0;  // The reading up to which accounts have been charged.
};

constinit thread_local ThreadMeter meter;

void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw Interrupted(status);
}

}  // namespace

absl::Status StatusOfCurrentException() {
  try {
    throw;
  } catch (const Interrupted& interrupted) {
    return interrupted.reason();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the server is busy: it ran out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

Account::~Account() { budget_.Resize(share_, 0).IgnoreError(); }

absl::Status Account::Open() {
  const std::lock_guard lock(mutex_);
  absl::Status status = budget_.Resize(share_, kDepositBytes);
  if (status.ok()) share_ = kDepositBytes;
  return status;
}

bool Account::RaiseDeposit(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::int64_t wanted = std::max(share_, held_ + bytes);
  if (budget_.used() + wanted > budget_.capacity() / 8 || !budget_.Resize(share_, wanted).ok())
    return false;
  deposit_ = share_ = wanted;
  return true;
}

absl::Status Account::Charge(std::int64_t bytes) {
  std::unique_lock lock(mutex_);
  held_ += bytes;
  const std::int64_t wanted = std::max({held_, kDepositBytes, deposit_});
  if (wanted == share_) return absl::OkStatus();
  absl::Status status = budget_.Resize(share_, wanted);
  if (status.ok()) share_ = wanted;
  if (held_ <= share_ + kOverdraftBytes) return absl::OkStatus();
  lock.unlock();
  Cancel(status);
  return status;
}

void Account::Cancel(const absl::Status& reason) {
  const std::lock_guard lock(mutex_);
  reason_.Update(reason);
  cancelled_.store(true, std::memory_order_release);
}

absl::Status Account::reason() const {
  const std::lock_guard lock(mutex_);
  return reason_;
}

WorkingFor::WorkingFor(Account* account) : outer_(meter.account) {
  meter.Settle().IgnoreError();  // A refusal has cancelled the request.
  meter.account = account;
}

WorkingFor::~WorkingFor() {
  meter.Settle().IgnoreError();
  meter.account = outer_;
}

Account* WorkingFor::Current() { return meter.account; }

SharedWork::SharedWork(std::function<bool()> is_needed) : is_needed_(std::move(is_needed)) {
  meter.is_needed = &is_needed_;
}

SharedWork::~SharedWork() { meter.is_needed = nullptr; }

Reservation::~Reservation() {
  if (account_ != nullptr) account_->Charge(-bytes_).IgnoreError();
}

void Reservation::Resize(std::int64_t bytes) {
  if (account_ != nullptr) ThrowIfError(account_->Charge(bytes - std::exchange(bytes_, bytes)));
}

void Poll() {
  const Account* const account = meter.account;
  if (account == nullptr) return;
  if (std::abs(BalanceOfThread() - meter.charged) >= kMeterStepBytes) ThrowIfError(meter.Settle());
  if (account->cancelled() && (meter.is_needed == nullptr || !(*meter.is_needed)())) {
    throw Interrupted(account->reason());
  }
  WorkerPool::GiveWay();
}

void NeedMemory(std::size_t bytes) {
  Poll();
  if (meter.account == nullptr || bytes < kMeterStepBytes) return;
  // Paid in advance. The next reading puts it right.
  constexpr std::size_t kBeyondAnyBudget = std::size_t{1} << 60;
  const auto amount = static_cast<std::int64_t>(std::min(bytes, kBeyondAnyBudget));
  meter.charged += amount;
  ThrowIfError(meter.account->Charge(amount));
}

}  // namespace malkus::base
