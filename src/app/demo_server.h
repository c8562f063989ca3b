#pragma once

#include <sys/types.h>

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "base/temporary_folder.h"

namespace headwater::app {

// A throwaway Postgres on loopback, from the programs on PATH. It ends with this object, or with
// the thread that made it, however that ends. As root, it runs as the user nobody.
class DemoServer {
 public:
  // Returns once the server takes connections.
  explicit DemoServer(const std::stop_token& stop);

  // It holds a random password, which keeps the machine's other users out.
  const std::string& url() const { return url_; }
  int port() const { return port_; }

 private:
  // A program that logs to a file, and is ended and awaited when this goes.
  class Child {
   public:
    Child() = default;
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    void Start(const std::vector<std::string>& command, const std::filesystem::path& folder);

    // False once it has succeeded. Throws, with the end of its log, if it failed.
    bool IsRunning();

   private:
    std::filesystem::path program_;
    std::filesystem::path log_;
    pid_t pid_ = 0;
  };

  TemporaryFolder folder_;
  Child child_;
  int port_ = 0;
  std::string url_;
};

}  // namespace headwater::app
