#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "model/message_source.h"
#include "store/s3_store.h"

namespace headwater::files {

// As a subscription's pattern. Any other is an absolute path or an s3:// location: see Glob.
inline constexpr const char* kStdin = "-";

struct SourceOptions {
  Duration poll_interval = std::chrono::seconds(1);
  Duration settle = std::chrono::seconds(1);  // See Finder.
  S3Options s3;
};

std::unique_ptr<MessageSource> OpenSource(SourceOptions options, const std::stop_token& stop);

// Reads the Parquet files of an export, and ends. Where that has a folder for each of several
// tables, as RDS's does, it takes that of `table`, such as "public.orders". Throws an input error
// if there are no such files.
std::unique_ptr<MessageReader> OpenExport(Subscription subscription, const std::string& table,
                                          const S3Options& s3, const std::stop_token& stop);

}  // namespace headwater::files
