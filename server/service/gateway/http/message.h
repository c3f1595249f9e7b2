#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace malkus::gateway {

// Names are in lower case.
using Headers = std::vector<std::pair<std::string, std::string>>;

// The head of a request.
struct Request {
  // Empty if there is none.
  std::string_view header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
      if (key == name) return value;
    }
    return {};
  }

  std::string method;
  std::string path;  // Without the query, and not decoded.
  Headers headers;
  std::optional<std::uint64_t> content_length;
  bool takes_chunks = true;  // False for HTTP/1.0.
};

// A whole response, or one part of a stream. Only the first part's status and headers count.
struct Response {
  int status = 200;
  Headers headers;
  std::string body;
  // Takes the place of `body`, for bytes that last as long as the program.
  std::string_view constant_body;
  // Set unless this is the last part, and called once it is written. That is the backpressure.
  std::function<void()> ask_for_next;
  // Ends a stream without its last chunk, which any HTTP client takes for a failure.
  bool cut_short = false;
};

inline Response TextResponse(int status, std::string line) {
  return {.status = status,
          .headers = {{"content-type", "text/plain; charset=utf-8"}},
          .body = std::move(line) + "\n"};
}

// A request whose answer takes its body, and time. It is called on the listener's thread, which
// it must not hold up.
class Exchange {
 public:
  using Deliver = std::function<void(Response)>;

  virtual ~Exchange() = default;

  // The next bytes of the body, and at first none. A response refuses the request.
  virtual std::optional<Response> Take(std::string_view bytes) = 0;
  // The answer to a body that came too slowly.
  virtual Response TimedOut() = 0;
  // The body is complete. Any thread may deliver the parts of the response.
  virtual void Answer(Deliver deliver) = 0;
  // Nobody waits for the answer any more.
  virtual void Cancel() = 0;
};

struct Reply {
  std::variant<Response, std::shared_ptr<Exchange>> answer;
  Headers headers;  // Added to those of the response.
};

}  // namespace malkus::gateway
