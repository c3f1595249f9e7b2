#include "client/cli/io/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_format.h"

namespace malkus::cli {
namespace {

constexpr char kEraseLine[] = "\r\x1b[K";
constexpr std::chrono::milliseconds kRedraw(100);

bool CanDrawBars() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string TimeLeft(double seconds) {
  if (seconds < 100) return absl::StrFormat("%.0f s left", std::max(seconds, 1.0));
  if (seconds < 6'000) return absl::StrFormat("%.0f min left", seconds / 60);
  return absl::StrFormat("%.3g h left", seconds / 3'600);
}

}  // namespace

void PrintMessage(std::string_view line) { std::fputs((Printable(line) + "\n").c_str(), stderr); }

ProgressBar::ProgressBar(bool wanted)
    : enabled_(wanted && CanDrawBars()), next_draw_(Clock::now() + kRedraw) {}

void ProgressBar::Update(std::string_view label, double fraction) {
  if (!enabled_) return;
  const Clock::time_point now = Clock::now();
  if (label != label_) {
    label_ = label;
    label_since_ = now;
  }
  if (now < next_draw_) return;
  next_draw_ = now + kRedraw;

  fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;
  const double elapsed = std::chrono::duration<double>(now - label_since_).count();
  const std::string figures =
      absl::StrFormat(" %3.0f%%  %s", 100 * fraction,
                      elapsed > 1 && fraction > 0 ? TimeLeft(elapsed / fraction - elapsed) : "");
  constexpr int kRoomForFigures = 24;
  const int width =
      std::clamp(TerminalColumns() - static_cast<int>(label.size()) - kRoomForFigures, 0, 40);
  std::string line = kEraseLine + Printable(label) + " ";
  for (int i = 0; i < width; ++i) line += i + 0.5 < fraction * width ? "█" : "░";
  std::fputs((line + figures).c_str(), stderr);
  drawn_ = true;
}

void ProgressBar::Erase() {
  if (drawn_) std::fputs(kEraseLine, stderr);
  drawn_ = false;
}

}  // namespace malkus::cli
