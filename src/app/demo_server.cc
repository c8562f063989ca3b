#include "app/demo_server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grp.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <format>
#include <fstream>
#include <optional>
#include <ranges>
#include <thread>

#include "base/error.h"
#include "base/random.h"

namespace headwater::app {
namespace {

namespace fs = std::filesystem;

constexpr int kCannotExecute = 127;

struct Owner {
  uid_t user;
  gid_t group;
};

// Postgres refuses to run as root.
std::optional<Owner> OtherOwner() {
  if (geteuid() != 0) return std::nullopt;
  const passwd* nobody = getpwnam("nobody");
  return nobody != nullptr ? Owner{nobody->pw_uid, nobody->pw_gid} : Owner{65534, 65534};
}

void HandOver(const fs::path& path) {
  const auto owner = OtherOwner();
  if (owner && chown(path.c_str(), owner->user, owner->group) != 0) {
    throw Error(ErrorKind::kInput,
                Error::FromErrno("cannot give the user nobody " + path.string(), errno).what(),
                "Postgres refuses to run as root. Run the demo as another user.");
  }
}

fs::path FindPrograms() {
  const char* const path = std::getenv("PATH");
  for (const auto entry : std::views::split(std::string_view(path != nullptr ? path : ""), ':')) {
    const fs::path folder = std::string_view(entry);
    if (access((folder / "initdb").c_str(), X_OK) == 0 &&
        access((folder / "postgres").c_str(), X_OK) == 0) {
      return absolute(folder / "");
    }
  }
  throw Error(ErrorKind::kInput, "the demo needs initdb and postgres, which are not on PATH",
              "Run `make demo` in Headwater's source folder, which installs them. Or install "
              "Postgres 14 or later\nand add its programs to PATH; Debian keeps them in "
              "/usr/lib/postgresql/<version>/bin.");
}

int FreePort() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  const bool bound =
      probe >= 0 && bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0;
  const int code = errno;
  close(probe);
  if (!bound) {
    throw Error(ErrorKind::kTransient, Error::FromErrno("cannot listen on 127.0.0.1", code).what(),
                "The demo needs the loopback interface to be up.");
  }
  return ntohs(address.sin_port);
}

void Pause(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(ErrorKind::kCancelled, "interrupted");
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

std::string LastLines(const fs::path& file) {
  std::vector<std::string> lines;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::string text;
  for (const std::string& line :
       lines | std::views::drop(std::max<int64_t>(std::ssize(lines) - 5, 0))) {
    text += "\n" + line;
  }
  return text;
}

}  // namespace

void DemoServer::Child::Start(const std::vector<std::string>& command, const fs::path& folder) {
  program_ = command.front();
  log_ = folder / (program_.filename().string() + ".log");
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const auto owner = OtherOwner();
  const pid_t parent = getpid();

  const pid_t pid = fork();
  if (pid < 0) throw Error::FromErrno("cannot start " + program_.string(), errno);
  if (pid > 0) {
    pid_ = pid;
    return;
  }
  // Its own session keeps the terminal's Ctrl-C from it, so that we can end things in order.
  setsid();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGQUIT, SIG_DFL);
  const bool ready =
      (!owner ||
       (setgroups(0, nullptr) == 0 && setgid(owner->group) == 0 && setuid(owner->user) == 0)) &&
      prctl(PR_SET_PDEATHSIG, SIGQUIT) == 0 &&  // A change of user would have cleared it.
      getppid() == parent && chdir(folder.c_str()) == 0 &&
      dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
      dup2(open(log_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO) >= 0 &&
      dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
  if (ready) execv(arguments[0], arguments.data());
  _exit(kCannotExecute);
}

bool DemoServer::Child::IsRunning() {
  int status = 0;
  if (pid_ != 0 && waitpid(pid_, &status, WNOHANG) == 0) return true;
  pid_ = 0;
  if (status == 0) return false;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kCannotExecute) {
    throw Error(ErrorKind::kInput, "cannot run " + program_.string() + LastLines(log_),
                "As root, the demo runs it as the user nobody, who must be able to reach it and "
                "the temporary folder.");
  }
  throw Error(ErrorKind::kInput, program_.string() + " failed:" + LastLines(log_));
}

DemoServer::Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGQUIT);  // To Postgres: exit now, with no checkpoint.
  waitpid(pid_, nullptr, 0);
}

DemoServer::DemoServer(const std::stop_token& stop) {
  const fs::path programs = FindPrograms();
  const fs::path& folder = folder_.path();
  const std::string password = RandomUuid();
  permissions(folder, fs::perms::owner_all);
  std::ofstream(folder / "password") << password;
  HandOver(folder / "password");
  HandOver(folder);

  child_.Start({programs / "initdb", "--pgdata=data", "--username=demo", "--pwfile=password",
                "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"},
               folder);
  while (child_.IsRunning()) Pause(stop);

  port_ = FreePort();
  url_ = std::format("postgres://demo:{}@127.0.0.1:{}/postgres?hostaddr=127.0.0.1&sslmode=disable",
                     password, port_);
  child_.Start({programs / "postgres", "-D", "data", std::format("--port={}", port_),
                "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--wal_level=logical",
                "--fsync=off", "--timezone=UTC"},
               folder);
  while (PQping(url_.c_str()) != PQPING_OK) {
    if (!child_.IsRunning())
      throw Error(ErrorKind::kInput, "Postgres exited as soon as it started");
    Pause(stop);
  }
}

}  // namespace headwater::app
