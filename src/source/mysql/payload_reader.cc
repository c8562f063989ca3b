#include "source/mysql/payload_reader.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace headwater::mysql {
namespace {

constexpr size_t kStepBytes = 128 * kKiB;
constexpr size_t kKeptBytes = 4 * kMiB;
constexpr size_t kMaxEventBytes = kGiB;

[[noreturn]] void ThrowMalformed() {
  throw Error(ErrorKind::kInput, "a compressed transaction is malformed");
}

}  // namespace

PayloadReader::PayloadReader() : context_(nullptr, ZSTD_freeDCtx) {}

void PayloadReader::Open(const PayloadEvent& payload) {
  if (!context_) context_.reset(ZSTD_createDCtx());
  if (!context_) throw std::bad_alloc();
  ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
  compressed_ = payload.bytes;
  plain_ = payload.is_compressed ? std::string_view() : payload.bytes;
  has_ended_ = !payload.is_compressed;
  is_open_ = true;
}

// Whether that many bytes are there. The buffer grows only with what has come.
bool PayloadReader::Fill(size_t bytes) {
  if (plain_.size() >= bytes || has_ended_) return plain_.size() >= bytes;
  size_t size = plain_.size();
  if (size > 0) std::memmove(buffer_.data(), plain_.data(), size);
  while (size < bytes && !has_ended_) {
    buffer_.resize(std::max(buffer_.size(), size + kStepBytes));
    ZSTD_inBuffer in{compressed_.data(), compressed_.size(), 0};
    ZSTD_outBuffer out{buffer_.data(), buffer_.size(), size};
    const size_t left = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(left) != 0 || (in.pos == 0 && out.pos == size && left != 0)) ThrowMalformed();
    compressed_.remove_prefix(in.pos);
    has_ended_ = left == 0 && compressed_.empty();
    size = out.pos;
  }
  plain_ = {buffer_.data(), size};
  return size >= bytes;
}

std::optional<Event> PayloadReader::Next() {
  if (!Fill(1)) {
    is_open_ = false;
    if (buffer_.size() > kKeptBytes) std::string().swap(buffer_);
    return std::nullopt;
  }
  Fill(Event::kHeaderSize);
  const size_t size = Event::Parse(plain_).size;
  if (size < Event::kHeaderSize || size > kMaxEventBytes || !Fill(size)) ThrowMalformed();
  const Event event = Event::Parse(plain_.substr(0, size));
  plain_.remove_prefix(size);
  return event;
}

}  // namespace headwater::mysql
