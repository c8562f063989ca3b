#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <string_view>

namespace headwater {

// The lower-case hex HMAC-SHA256 of each value: of the bytes of a string or a binary, and otherwise
// of the text that Postgres prints for it. Nulls stay.
std::shared_ptr<arrow::Array> HmacColumn(const arrow::Array& column, std::string_view mask_key);

// "[redacted]" for each value. Nulls stay.
std::shared_ptr<arrow::Array> RedactColumn(const arrow::Array& column);

// A hex digest that tells nothing about `mask_key`, which may be empty, and equals no cell's HMAC.
std::string KeyedDigest(std::string_view text, std::string_view mask_key);

// Encrypts the source's keys of rows whose key is masked, under a key derived from the mask key.
// Equal keys give equal bytes.
class SourceKeyCipher {
 public:
  explicit SourceKeyCipher(std::string_view mask_key);

  std::string Encrypt(std::string source_key) const;
  std::shared_ptr<arrow::BinaryArray> Encrypt(const arrow::BinaryArray& source_keys) const;

  // Throws an input error if the bytes are damaged, or were made under another mask key.
  std::string Decrypt(std::string_view stored) const;

 private:
  std::string key_;
};

}  // namespace headwater
