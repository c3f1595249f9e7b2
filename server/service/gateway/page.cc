#include "server/service/gateway/page.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace malkus::gateway {
namespace {

// The page runs only its own scripts, talks only to this server, and cannot be framed.
constexpr const char* kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; "
    "connect-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'";

std::string TypeOfFile(std::string_view name) {
  constexpr std::pair<std::string_view, const char*> kTypes[] = {
      {".html", "text/html; charset=utf-8"},
      {".js", "text/javascript; charset=utf-8"},
      {".css", "text/css; charset=utf-8"},
      {".txt", "text/plain; charset=utf-8"},
      {".svg", "image/svg+xml"},
      {".woff2", "font/woff2"}};
  for (const auto& [ending, type] : kTypes) {
    if (name.ends_with(ending)) return type;
  }
  return "application/octet-stream";
}

}  // namespace

Page::Page(std::span<const WebFile> files) {
  for (const auto& [name, content] : files) {
    const File file{content, TypeOfFile(name),
                    absl::StrCat("\"", absl::Hex(std::hash<std::string_view>()(content)), "\"")};
    files_["/" + std::string(name)] = file;
    if (name == "index.html") files_["/"] = file;
  }
}

Response Page::Get(const Request& request) const {
  const File& file = files_.at(request.path);
  // The names stay the same from one version to the next, so a browser must ask each time.
  Response response{.headers = {{"content-type", file.type},
                                {"etag", file.etag},
                                {"cache-control", "no-cache"},
                                {"content-security-policy", kContentSecurityPolicy},
                                {"cross-origin-opener-policy", "same-origin"},
                                {"referrer-policy", "no-referrer"}}};
  if (request.header("if-none-match").find(file.etag) != std::string_view::npos) {
    response.status = 304;
  } else {
    response.constant_body = file.content;
  }
  return response;
}

}  // namespace malkus::gateway
