#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "source/mysql/events.h"

struct ZSTD_DCtx_s;

namespace headwater::mysql {

// Gives the events of a compressed transaction, holding no more of it in the clear than the largest
// of them takes.
class PayloadReader {
 public:
  PayloadReader();

  // The payload's bytes must stay until its last event has been taken.
  void Open(const PayloadEvent& payload);
  bool is_open() const { return is_open_; }

  // Valid until the next call. Nothing after the last. Throws an input error.
  std::optional<Event> Next();

 private:
  bool Fill(size_t bytes);

  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string_view compressed_;
  std::string buffer_;
  std::string_view plain_;  // What has not been taken.
  bool is_open_ = false;
  bool has_ended_ = true;
};

}  // namespace headwater::mysql
