#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.h"

namespace headwater {

// The descriptor of a new file in `folder` that has no name, so that no crash leaves it behind.
inline int OpenScratchFile(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  std::string path = folder / "scratch-XXXXXX";
  const int file = mkstemp(path.data());
  if (file < 0) throw Error::FromErrno("cannot write in " + folder.string(), errno);
  unlink(path.c_str());
  return file;
}

}  // namespace headwater
