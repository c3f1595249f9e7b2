#include "server/service/gateway/page.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/service/gateway/web_files.h"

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

std::map<std::string, Response> FilesByPath() {
  std::map<std::string, Response> files;
  for (const auto& [name, content] : WebFiles()) {
    const auto etag = absl::StrCat("\"", absl::Hex(std::hash<std::string_view>()(content)), "\"");
    // The names stay the same from one version to the next, so a browser must ask each time.
    files["/" + std::string(name)] = {
        .headers = {{"etag", etag},
                    {"content-type", TypeOfFile(name)},
                    {"cache-control", "no-cache"},
                    {"content-security-policy", kContentSecurityPolicy},
                    {"cross-origin-opener-policy", "same-origin"},
                    {"referrer-policy", "no-referrer"}},
        .constant_body = content};
  }
  return files;
}

}  // namespace

std::optional<Response> PageFile(const Request& request) {
  static const auto& files = *new std::map(FilesByPath());
  const auto found = files.find(request.path == "/" ? "/index.html" : request.path);
  if (found == files.end()) return std::nullopt;
  const Response& file = found->second;
  const std::string& etag = file.headers[0].second;
  if (request.header("if-none-match").find(etag) == std::string_view::npos) return file;
  return Response{.status = 304, .headers = file.headers};
}

}  // namespace malkus::gateway
