#pragma once

#include <google/protobuf/message.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/connection.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace malkus::client {

class Attempt;

// One address, and the way to it.
struct Link {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  std::shared_ptr<const void> poller;
};

// `authority` is the server's name, if the address is not.
Link Dial(const std::string& address, const ConnectionOptions& options,
          const std::string& authority = "");
Link LinkOver(int socket);

// What a Connection shares among its copies: gRPC's channels, the calls under way, and the retries.
// It reaches any RPC by a name such as "SimulationService/Simulate". Thread-safe.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  using Message = google::protobuf::Message;
  using Deadline = std::chrono::system_clock::time_point;
  // Sends a request. False if the call has ended, and so takes no more.
  using Send = std::function<bool(const Message&)>;

  // A call that finds one of the links unavailable or busy goes on to the next.
  Channel(std::vector<Link> links, ConnectionOptions options,
          Deadline last_deadline = Deadline::max())
      : links_(std::move(links)), options_(std::move(options)), last_deadline_(last_deadline) {}
  static Channel& Of(const Connection& connection) { return *connection.channel_; }

  // One request and one response.
  template <typename Response>
  absl::StatusOr<Response> Unary(const std::string& method, const Message& request) {
    Response response;
    const absl::Status status = Stream(method, request, response, [] { return absl::OkStatus(); });
    if (!status.ok()) return status;
    return response;
  }

  // One request and many responses. Each is read into `response`, and then `on_response` is
  // called, on this thread. The server waits for a slow reader. An error from `on_response`
  // cancels the call and is its result.
  absl::Status Stream(const std::string& method, const Message& request, Message& response,
                      const std::function<absl::Status()>& on_response);

  // Many requests, and then responses as for Stream(). A retry calls `send_all` again.
  absl::Status Upload(const std::string& method,
                      const std::function<absl::Status(const Send&)>& send_all, Message& response,
                      const std::function<absl::Status()>& on_response);

  // The first request of a call that goes both ways, and its first response. The rest are up to
  // the caller.
  absl::StatusOr<std::unique_ptr<Attempt>> Converse(const std::string& method,
                                                    const Message& request, Message& response);

  // Ends every call, now and later, with CANCELLED.
  void Close();

  // A channel to each single server, for one piece of work that they share. A dns:/// name is
  // looked up, and gives one for each of its addresses. The timeout counts from now, over all their
  // calls. Closing this channel closes them, while closing one of them closes no other.
  std::vector<std::shared_ptr<Channel>> Replicas();

  // The first, which for a replica is the only one.
  const std::string& address() const { return links_.front().address; }

 private:
  struct Outcome {
    absl::Status status;
    bool is_final = false;  // The call must not be repeated, even if the server was busy or lost.
  };

  // Starts attempts, on one link after another, until `use` has had one that is not refused.
  absl::Status Retry(const std::string& method, bool one_request,
                     const std::function<Outcome(std::unique_ptr<Attempt>, bool writable)>& use);
  absl::Status Call(const std::string& method, bool one_request,
                    const std::function<absl::Status(const Send&)>& send_all, Message& response,
                    const std::function<absl::Status()>& on_response);
  Deadline NewDeadline() const;
  void Pause(int retry, Deadline deadline);

  const std::vector<Link> links_;
  const ConnectionOptions options_;
  const Deadline last_deadline_;
  std::atomic<std::size_t> working_link_ = 0;
  std::mutex mutex_;
  std::condition_variable closing_;
  std::unordered_set<grpc::ClientContext*> calls_;
  std::vector<std::weak_ptr<Channel>> replicas_;
  bool closed_ = false;
};

}  // namespace malkus::client
