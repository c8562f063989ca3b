#include "base/command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <format>
#include <optional>
#include <vector>

#include "base/error.h"

namespace headwater {
namespace {

constexpr int64_t kMaxOutputBytes = 64 * kKiB;
constexpr int kPollMillis = 20;

std::vector<std::string> Environment(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : variables) entries.push_back(name + "=" + value);
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t at = 0; at < texts.size(); ++at) pointers[at] = texts[at].data();
  return pointers;
}

[[noreturn]] void Fail(const std::string& how) {
  throw Error(ErrorKind::kTransient, "it " + how, "Try the command in a shell.");
}

[[noreturn]] void FailWith(int status) {
  Fail(WIFEXITED(status) ? std::format("exited with status {}", WEXITSTATUS(status))
                         : std::format("was ended by signal {}", WTERMSIG(status)));
}

void CheckNotStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(ErrorKind::kCancelled, "stopped while it ran");
}

}  // namespace

// A shell in a process group of its own, which is killed unless it has ended.
class Shell {
 public:
  Shell(const std::string& text, std::vector<std::string> environment,
        const std::filesystem::path& folder, bool has_input = false) {
    std::array<int, 2> ends{};
    std::array inlet = {-1, -1};
    if (pipe2(ends.data(), O_CLOEXEC) != 0 || (has_input && pipe2(inlet.data(), O_CLOEXEC) != 0))
      throw Error::FromErrno("cannot start it", errno);
    output_ = ends[0];
    input_ = inlet[1];
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addchdir_np(&files, folder.c_str());
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (has_input) posix_spawn_file_actions_adddup2(&files, inlet[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    // We block and ignore signals that it should get.
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    std::vector<std::string> arguments = {"/bin/sh", "-c", text};
    const int failure = posix_spawn(&pid_, "/bin/sh", &files, &attributes,
                                    Pointers(arguments).data(), Pointers(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    close(inlet[0]);
    if (failure != 0) {
      close(output_);
      close(input_);
      throw Error::FromErrno("cannot start it", failure);
    }
  }
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;

  ~Shell() {
    close(input_);
    close(output_);
    if (status_) return;
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // Appends what it prints within a moment, and takes off `input` what it reads. Gives its wait
  // status once there is no more.
  std::optional<int> Poll(std::string_view& input, std::string& output) {
    if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    std::array waiting = {pollfd{.fd = closed_ ? -1 : output_, .events = POLLIN},
                          pollfd{.fd = input.empty() ? -1 : input_, .events = POLLOUT}};
    if (poll(waiting.data(), 2, status_ ? 0 : closed_ ? 1 : kPollMillis) <= 0) return status_;
    if (waiting[1].revents != 0) {
      // A pipe that can be written has room for so much.
      const ssize_t sent = write(input_, input.data(), std::min<size_t>(input.size(), PIPE_BUF));
      input.remove_prefix(sent < 0 ? input.size() : sent);
    }
    if (waiting[0].revents == 0) return std::nullopt;
    std::array<char, 4096> bytes{};
    const ssize_t count = read(output_, bytes.data(), bytes.size());
    if (count > 0) output.append(bytes.data(), count);
    closed_ = count == 0;
    return std::nullopt;
  }

 private:
  pid_t pid_ = 0;
  int input_ = -1;
  int output_ = -1;
  bool closed_ = false;
  std::optional<int> status_;
};

std::string RunShellCommand(const std::string& text,
                            const std::map<std::string, std::string>& variables, Duration limit,
                            const std::stop_token& stop, const std::filesystem::path& folder) {
  Shell shell(text, Environment(variables), folder);
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::string_view input;
  std::string output;
  std::optional<int> status;
  while (!(status = shell.Poll(input, output))) {
    CheckNotStopped(stop);
    if (std::ssize(output) > kMaxOutputBytes) Fail("printed more than 64 KiB");
    if (std::chrono::steady_clock::now() > deadline)
      Fail("did not end within " + FormatDuration(limit));
  }
  if (*status != 0) FailWith(*status);
  return output;
}

LineCommand::LineCommand(const std::string& text, const std::filesystem::path& folder,
                         std::stop_token stop)
    : shell_(std::make_unique<Shell>(text, Environment({}), folder, /*has_input=*/true)),
      stop_(std::move(stop)) {}

LineCommand::~LineCommand() = default;

std::string LineCommand::Ask(std::string line, int64_t max_bytes) {
  std::string_view input = line += '\n';
  std::string output;
  while (!output.ends_with('\n')) {
    if (const std::optional<int> status = shell_->Poll(input, output)) FailWith(*status);
    CheckNotStopped(stop_);
    if (std::ssize(output) > max_bytes)
      throw Error(ErrorKind::kInput, "its answer is over " + FormatBytes(max_bytes));
  }
  if (!input.empty()) Fail("answered before it had read the line");
  output.pop_back();
  return output;
}

}  // namespace headwater
