#pragma once

#include <exception>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace headwater {

enum class ErrorKind {
  kConfig,         // The config or the command line is wrong.
  kInput,          // A source or a stored file holds something that we cannot take.
  kTransient,      // It may work if tried again: a lost connection, a full disk.
  kConflict,       // Another writer committed first.
  kCommitUnknown,  // The commit may have landed or may yet land. Delete nothing.
  kCancelled,      // A stop was requested while we waited.
  kBug,
};

// The one exception type. `what()` names the thing and the cause; `remedy()` says what to do.
// Neither ever holds a secret or the value of a cell.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, std::string remedy = {});

  // `error` itself if it is an Error. Anything else that a library threw is a bug.
  static Error From(const std::exception& error);

  // A failed system call, such as `FromErrno("cannot write " + path, errno)`.
  static Error FromErrno(const std::string& action, int code);

  ErrorKind kind() const { return kind_; }
  const std::string& remedy() const { return remedy_; }

  // The same error with "subject: " before its message.
  Error About(std::string_view subject) const;

  // The message, then the remedy on lines of its own, indented to stand under "error: ".
  std::string Describe() const;

 private:
  ErrorKind kind_;
  std::string remedy_;
};

[[noreturn]] void FailInvariant(std::string_view invariant, const std::source_location& where);

// Throws a bug unless the invariant holds, in release builds too. Never use it on input.
inline void Assert(bool holds, std::string_view invariant,
                   const std::source_location& where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    FailInvariant(invariant, where);
  }
}

}  // namespace headwater
