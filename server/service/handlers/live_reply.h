#pragma once

#include <span>
#include <string>

#include "malkus/v1/live.pb.h"
#include "server/engine/solve/state/rows.h"
#include "server/engine/system/system.h"
#include "server/service/rpc/call.h"
#include "server/service/rpc/task.h"

namespace malkus::service {

// Builds a live run's replies, each in as many parts as it needs. The functions that add to one
// wait for the client after each full part.
class LiveReply {
 public:
  explicit LiveReply(Call& call) : call_(call) {}

  // For the fields that count in the last part.
  v1::LiveResponse* operator->() { return &part_; }

  Task AddHeader(const engine::System& system, std::span<const v1::Problem> warnings);
  Task AddRows(const solve::Rows& rows);
  Task AddCheckpoint(std::string bytes);

  // These send what has been added. The second ends the reply.
  void SendPart();
  void Send();

 private:
  Call& call_;
  v1::LiveResponse part_;
};

}  // namespace malkus::service
