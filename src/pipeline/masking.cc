#include "pipeline/masking.h"

#include <arrow/api.h>
#include <openssl/evp.h>

#include <array>

#include "base/arrow_status.h"
#include "base/error.h"
#include "model/cell_text.h"
#include "model/columns.h"

namespace headwater {
namespace {

// An encrypted source key is this version, then the tag and ciphertext of AES-256-SIV. The
// plaintext ends in a mark and zeros up to a whole block, which blurs its length.
constexpr char kCipherVersion = 1;
constexpr size_t kBlockBytes = 16;
constexpr size_t kHeaderBytes = 1 + kBlockBytes;
constexpr char kEndMark = '\x80';

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* MutableBytes(char* text) { return reinterpret_cast<unsigned char*>(text); }

class Hmac {
 public:
  Hmac(std::string digest, const std::string& key) {
    const Owned<EVP_MAC> mac(EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
    Assert(mac != nullptr, "OpenSSL has HMAC");
    context_.reset(EVP_MAC_CTX_new(mac.get()));
    const std::array parameters = {OSSL_PARAM_construct_utf8_string("digest", digest.data(), 0),
                                   OSSL_PARAM_construct_end()};
    Assert(context_ && EVP_MAC_init(context_.get(), Bytes(key), key.size(), parameters.data()) == 1,
           "OpenSSL takes an HMAC key");
  }

  // Valid until the next call.
  std::string_view Of(std::string_view message) {
    size_t size = 0;
    Assert(EVP_MAC_init(context_.get(), nullptr, 0, nullptr) == 1 &&
               EVP_MAC_update(context_.get(), Bytes(message), message.size()) == 1 &&
               EVP_MAC_final(context_.get(), MutableBytes(code_.data()), &size, code_.size()) == 1,
           "OpenSSL computes an HMAC");
    return {code_.data(), size};
  }

 private:
  Owned<EVP_MAC_CTX> context_{nullptr, EVP_MAC_CTX_free};
  std::array<char, EVP_MAX_MD_SIZE> code_{};
};

// With another hash than the cells', or a cell that held `purpose` would publish the result.
std::string Derive(std::string_view mask_key, std::string_view purpose) {
  return std::string(Hmac("SHA512", std::string(mask_key)).Of(purpose));
}

// A context serves one message.
Owned<EVP_CIPHER_CTX> StartCipher(std::string_view key, bool encrypts) {
  const Owned<EVP_CIPHER> cipher(EVP_CIPHER_fetch(nullptr, "AES-256-SIV", nullptr),
                                 EVP_CIPHER_free);
  Owned<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  Assert(cipher && context &&
             EVP_CipherInit_ex2(context.get(), cipher.get(), Bytes(key), nullptr, encrypts ? 1 : 0,
                                nullptr) == 1,
         "OpenSSL has AES-256-SIV");
  return context;
}

bool RunCipher(EVP_CIPHER_CTX* context, std::string_view in, char* out) {
  int size = 0;
  return EVP_CipherUpdate(context, MutableBytes(out), &size, Bytes(in), std::ssize(in)) == 1 &&
         EVP_CipherFinal_ex(context, MutableBytes(out + size), &size) == 1;
}

std::string EncryptOne(std::string_view key, std::string plain) {
  plain += kEndMark;
  plain.resize((plain.size() + kBlockBytes - 1) / kBlockBytes * kBlockBytes);
  std::string stored(kHeaderBytes + plain.size(), kCipherVersion);
  const auto context = StartCipher(key, /*encrypts=*/true);
  Assert(
      RunCipher(context.get(), plain, &stored[kHeaderBytes]) &&
          EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG, kBlockBytes, &stored[1]) == 1,
      "OpenSSL encrypts");
  return stored;
}

// The bytes that `replace` gives for each row that is not null.
template <typename Builder>
std::shared_ptr<arrow::Array> ReplaceValues(const arrow::Array& column, const auto& replace) {
  Builder builder;
  Ok(builder.Reserve(column.length()));
  for (int64_t row = 0; row < column.length(); ++row) {
    Ok(column.IsNull(row) ? builder.AppendNull() : builder.Append(replace(row)));
  }
  return Ok(builder.Finish());
}

}  // namespace

std::shared_ptr<arrow::Array> HmacColumn(const arrow::Array& column, std::string_view mask_key) {
  Hmac hmac("SHA256", std::string(mask_key));
  const bool is_bytes = arrow::is_binary_like(column.type_id());
  std::string text;
  std::string hex;
  return ReplaceValues<arrow::StringBuilder>(column, [&](int64_t row) {
    text.clear();
    hex.clear();
    if (!is_bytes) AppendCellText(column, row, text);
    AppendHex(hmac.Of(is_bytes ? CellBytes(*column.data(), row) : text), hex);
    return std::string_view(hex);
  });
}

std::shared_ptr<arrow::Array> RedactColumn(const arrow::Array& column) {
  return ReplaceValues<arrow::StringBuilder>(
      column, [](int64_t) { return std::string_view("[redacted]"); });
}

std::string KeyedDigest(std::string_view text, std::string_view mask_key) {
  std::string hex;
  AppendHex(Hmac("SHA256", Derive(mask_key, "headwater digest")).Of(text), hex);
  return hex;
}

SourceKeyCipher::SourceKeyCipher(std::string_view mask_key)
    : key_(Derive(mask_key, "headwater source keys")) {}

std::string SourceKeyCipher::Encrypt(std::string source_key) const {
  return EncryptOne(key_, std::move(source_key));
}

std::shared_ptr<arrow::BinaryArray> SourceKeyCipher::Encrypt(
    const arrow::BinaryArray& source_keys) const {
  return std::static_pointer_cast<arrow::BinaryArray>(ReplaceValues<arrow::BinaryBuilder>(
      source_keys, [&](int64_t row) { return EncryptOne(key_, source_keys.GetString(row)); }));
}

std::string SourceKeyCipher::Decrypt(std::string_view stored) const {
  if (stored.size() > kHeaderBytes && stored.starts_with(kCipherVersion)) {
    std::string tag(stored.substr(1, kBlockBytes));
    std::string plain(stored.size() - kHeaderBytes, '\0');
    const auto context = StartCipher(key_, /*encrypts=*/false);
    if (EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_SET_TAG, kBlockBytes, tag.data()) == 1 &&
        RunCipher(context.get(), stored.substr(kHeaderBytes), plain.data())) {
      return plain.substr(0, plain.rfind(kEndMark));
    }
  }
  throw Error(ErrorKind::kInput, "the stored key of a row to read again cannot be decrypted",
              "Restore the mask_key that the table was written with, or resync the table.");
}

}  // namespace headwater
