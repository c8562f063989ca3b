#include "app/console.h"

#include <poll.h>
#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <format>
#include <mutex>
#include <ranges>

#include "app/text_table.h"
#include "base/error.h"

namespace headwater::app {
namespace {

std::mutex footer_mutex;
std::string footer;  // Whole lines, as they stand on the terminal.

// Returns the errno of a failure, or zero.
int WriteAll(int stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(stream, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = stream, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

std::string EraseFooter() {
  return footer.empty() ? "" : std::format("\r\x1b[{}A\x1b[J", std::ranges::count(footer, '\n'));
}

}  // namespace

void Print(std::string_view bytes) {
  const int code = WriteAll(STDOUT_FILENO, bytes);
  if (code == EPIPE) throw OutputClosed();
  if (code != 0) {
    throw Error(ErrorKind::kTransient, Error::FromErrno("cannot write the output", code).what(),
                "It is incomplete. Free some space, or send it elsewhere.");
  }
}

void Say(std::string_view text) {
  const std::scoped_lock lock(footer_mutex);
  WriteAll(STDERR_FILENO, std::format("{}{}{}", EraseFooter(), text, footer));
}

void SetFooter(const std::vector<std::string>& lines) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 2 || size.ws_row < 2) {
    size = {.ws_row = 24, .ws_col = 80};
  }
  const std::scoped_lock lock(footer_mutex);
  const std::string erase = EraseFooter();
  footer.clear();
  // A line that wrapped or scrolled away could not be erased.
  for (const std::string& line : lines | std::views::take(size.ws_row - 1)) {
    footer += std::format("{}\n", CutToWidth(line, size.ws_col - 1));
  }
  WriteAll(STDERR_FILENO, erase + footer);
}

bool CanRedrawFooter() {
  const char* const terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void LogToConsole() {
  const auto sink =
      std::make_shared<spdlog::sinks::callback_sink_mt>([](const spdlog::details::log_msg& entry) {
        Say(fmt::format("{}: {}\n", spdlog::level::to_string_view(entry.level), entry.payload));
      });
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("headwater", sink));
}

}  // namespace headwater::app
