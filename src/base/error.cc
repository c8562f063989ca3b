#include "base/error.h"

#include <cerrno>
#include <format>
#include <new>
#include <system_error>
#include <utility>

namespace headwater {
namespace {

constexpr const char* kReportIt = "This is a bug in Headwater. Please report it.";

std::string RemedyForErrno(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "Free some space on that disk. Nothing committed is lost.";
    case EACCES:
    case EPERM:
    case EROFS:
      return "Give this user access to that folder, or name another in the config.";
    case ENOTDIR:
    case EEXIST:
      return "A file stands where a folder must be. Move it, or name another folder in the config.";
    case EMFILE:
    case ENFILE:
      return "Raise the limit on open files (ulimit -n).";
    default:
      return "Check the disk and the path. Nothing committed is lost.";
  }
}

}  // namespace

Error::Error(ErrorKind kind, const std::string& message, std::string remedy)
    : std::runtime_error(message), kind_(kind), remedy_(std::move(remedy)) {}

Error Error::From(const std::exception& error) {
  if (const auto* ours = dynamic_cast<const Error*>(&error)) return *ours;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {ErrorKind::kTransient, "out of memory",
            "Lower memory_limit, or give the process more memory."};
  }
  return {ErrorKind::kBug, error.what(), kReportIt};
}

Error Error::FromErrno(const std::string& action, int code) {
  return {ErrorKind::kTransient, action + ": " + std::generic_category().message(code),
          RemedyForErrno(code)};
}

Error Error::About(std::string_view subject) const {
  return {kind_, std::format("{}: {}", subject, what()), remedy_};
}

std::string Error::Describe() const {
  std::string text;
  for (const char c : remedy_.empty() ? std::string(what()) : what() + ("\n" + remedy_)) {
    text += c;
    if (c == '\n') text += "       ";
  }
  return text;
}

void FailInvariant(std::string_view invariant, const std::source_location& where) {
  const std::string_view path = where.file_name();
  throw Error(ErrorKind::kBug,
              std::format("expected that {} ({}:{})", invariant, path.substr(path.rfind('/') + 1),
                          where.line()),
              kReportIt);
}

}  // namespace headwater
