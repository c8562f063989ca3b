#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>

#include "codec/record_file.h"

namespace headwater::files {

// The error for a file that is no longer what a table took of it.
Error ChangedFile(const std::string& how);

// A file that is being read.
class OpenFile {
 public:
  OpenFile(std::string location, const std::shared_ptr<arrow::io::RandomAccessFile>& file,
           const FormatOptions& format, Cursor resumed);

  // The last has `taken_bytes`, or else a fault.
  Portion Next(int64_t max_bytes);

 private:
  std::string location_;
  int64_t bytes_;
  NextMessages next_;
  Cursor resumed_;
  int64_t records_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace headwater::files
