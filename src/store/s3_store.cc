#include "store/s3_store.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <future>
#include <mutex>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/faults.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "store/range_file.h"
#include "store/stores.h"

namespace headwater {
namespace {

namespace s3 = Aws::S3::Model;
using Aws::Http::HttpResponseCode;
using Aws::S3::S3Error;

constexpr size_t kPartBytes = 8 * kMiB;
constexpr unsigned kPartsAtOnce = 4;
constexpr std::string_view kProbePrefix = ".headwater-probe-";

// Longer trouble is left to the caller, who can be stopped and who tells the user.
constexpr int kRetries = 4;
constexpr int kConnectMillis = 5'000;
constexpr int kSilenceMillis = 20'000;

// It is never shut down, since its threads may outlive main.
void UseAws() {
  [[maybe_unused]] static const auto* const options = [] {
    const auto* made = new Aws::SDKOptions();
    Aws::InitAPI(*made);
    return made;
  }();
}

class GivenCredentials final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit GivenCredentials(std::function<AwsCredentials()> give) : give_(std::move(give)) {}

  Aws::Auth::AWSCredentials GetAWSCredentials() override {
    const AwsCredentials given = give_();
    return {given.key_id, given.secret, given.token};
  }

 private:
  std::function<AwsCredentials()> give_;
};

std::unique_ptr<Aws::S3::S3Client> Connect(S3Options options) {
  UseAws();
  for (const char* variable : {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}) {
    const char* value = std::getenv(variable);
    if (options.endpoint.empty() && value != nullptr) options.endpoint = value;
  }
  Aws::S3::S3ClientConfiguration config(Aws::Client::ClientConfigurationInitValues{
      .shouldDisableIMDS = !options.region.empty() || !options.endpoint.empty()});
  if (!options.region.empty()) config.region = options.region;
  config.endpointOverride = options.endpoint;
  config.useVirtualAddressing = !options.path_style.value_or(!options.endpoint.empty());
  config.connectTimeoutMs = kConnectMillis;
  config.requestTimeoutMs = kSilenceMillis;
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(kRetries);
  config.disableExpectHeader = true;
  config.allowSystemProxy = true;
  // Every store checks Content-MD5, and not all know AWS's later checksums.
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  const std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials =
      std::make_shared<GivenCredentials>(options.credentials ? options.credentials
                                                             : FindAwsCredentials);
  return std::make_unique<Aws::S3::S3Client>(credentials, nullptr, config);
}

std::pair<std::string, std::string> BucketAndKey(const std::string& location) {
  if (!IsOnS3(location)) {
    throw Error(ErrorKind::kInput, location + " is not on S3",
                "Keep all of a table's files under its location.");
  }
  const std::string path = location.substr(location.find("//") + 2) + "/";
  const size_t slash = path.find('/');
  const std::string key = path.substr(slash + 1);
  return {path.substr(0, slash), key.substr(0, key.size() - 1)};
}

template <typename Request>
Request For(const std::string& location) {
  const auto [bucket, key] = BucketAndKey(location);
  Request request;
  request.SetBucket(bucket);
  request.SetKey(key);
  return request;
}

// A request's body, with no copy.
class Body final : public Aws::IOStream {
 public:
  explicit Body(std::string_view bytes)
      : Aws::IOStream(nullptr),
        buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {
    rdbuf(&buffer_);
  }

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

template <typename Request>
Request For(const std::string& location, std::string_view bytes) {
  using Aws::Utils::HashingUtils;
  auto request = For<Request>(location);
  if (bytes.empty()) return request;
  Body digested(bytes);
  request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(digested)));
  request.SetBody(std::make_shared<Body>(bytes));
  return request;
}

bool IsMissing(const S3Error& error) {
  return error.GetResponseCode() == HttpResponseCode::NOT_FOUND &&
         error.GetErrorType() != Aws::S3::S3Errors::NO_SUCH_BUCKET;
}

std::string RemedyFor(const S3Error& error) {
  const int code = static_cast<int>(error.GetResponseCode());
  if (error.GetErrorType() == Aws::S3::S3Errors::NO_SUCH_BUCKET)
    return "Create the bucket, or correct its name.";
  if (code == 401 || code == 403) {
    return "Set AWS credentials, as for the aws command, that allow s3:GetObject, s3:PutObject, "
           "s3:DeleteObject, s3:AbortMultipartUpload and s3:ListBucket there.";
  }
  if (code == 507) return "Free some space in the store. Nothing committed is lost.";
  return "Check the store, and `endpoint` and `region` under `s3`. Nothing committed is lost.";
}

[[noreturn]] void Fail(std::string_view verb, const std::string& location, const S3Error& error) {
  const int code = static_cast<int>(error.GetResponseCode());
  throw Error(ErrorKind::kTransient,
              std::format("cannot {} {}: {}{}", verb, location, error.GetMessage(),
                          code > 0 ? std::format(" (HTTP {})", code) : ""),
              RemedyFor(error));
}

auto Expect(auto outcome, std::string_view verb, const std::string& location) {
  if (!outcome.IsSuccess()) Fail(verb, location, outcome.GetError());
  return outcome.GetResultWithOwnership();
}

class S3Store final : public Bucket, public std::enable_shared_from_this<S3Store> {
 public:
  explicit S3Store(S3Options options)
      : needs_exclusive_create_(options.needs_exclusive_create),
        client_(Connect(std::move(options))) {}

  std::optional<std::string> Get(const std::string& location) override {
    return Download(For<s3::GetObjectRequest>(location), location);
  }

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) override {
    const std::optional<int64_t> size = SizeOf(location);
    if (!size) throw MissingObject(location);
    return MakeRangeFile(
        *size, [self = shared_from_this(), location](int64_t offset, int64_t length, void* out) {
          auto request = For<s3::GetObjectRequest>(location);
          request.SetRange(std::format("bytes={}-{}", offset, offset + length - 1));
          const std::optional<std::string> bytes = self->Download(request, location);
          if (!bytes || std::ssize(*bytes) != length) throw MissingObject(location);
          bytes->copy(static_cast<char*>(out), length);
        });
  }

  void Put(const std::string& location, std::string_view bytes) override {
    FaultPoint("store.put", location);
    Upload(location, bytes);
    FaultPoint("store.put.done", location);
  }

  bool CreateIfAbsent(const std::string& location, std::string_view bytes) override {
    const bool exclusive = CanCreateExclusively(location);
    FaultPoint("store.create", location);
    if (exclusive ? Create(location, bytes) != HttpResponseCode::OK : SizeOf(location).has_value())
      return false;
    if (!exclusive) Upload(location, bytes);
    FaultPoint("store.create.done", location);
    return true;
  }

  void Replace(const std::string& location, std::string_view bytes) override {
    FaultPoint("store.replace", location);
    Upload(location, bytes);
    FaultPoint("store.replace.done", location);
  }

  void Delete(const std::string& location) override {
    FaultPoint("store.delete", location);
    Remove(location);
    FaultPoint("store.delete.done", location);
  }

  std::vector<std::string> List(const std::string& folder) override {
    const std::string prefix = folder + "/";
    std::vector<std::string> names;
    Browse(prefix, "", [&](const std::string& location, int64_t, Timestamp) {
      names.push_back(location.substr(prefix.size()));
    });
    std::ranges::sort(names);
    return names;
  }

  void Browse(const std::string& prefix, const std::string& after, const Visit& visit) override {
    const auto [bucket, key_prefix] = BucketAndKey(prefix);
    const std::string root = prefix.substr(0, prefix.size() - key_prefix.size());
    s3::ListObjectsV2Request request;
    request.SetBucket(bucket);
    request.SetPrefix(key_prefix);
    if (!after.empty()) request.SetStartAfter(after.substr(root.size()));
    for (bool more = true; more;) {
      const auto page = Expect(client_->ListObjectsV2(request), "list", prefix);
      for (const s3::Object& object : page.GetContents()) {
        const std::string& key = object.GetKey();
        if (!key.ends_with('/') && !key.contains(kProbePrefix))
          visit(root + key, object.GetSize(),
                Timestamp(std::chrono::milliseconds(object.GetLastModified().Millis())));
      }
      more = page.GetIsTruncated();
      request.SetContinuationToken(page.GetNextContinuationToken());
    }
  }

 private:
  std::optional<std::string> Download(const s3::GetObjectRequest& request,
                                      const std::string& location) {
    auto outcome = client_->GetObject(request);
    if (!outcome.IsSuccess() && IsMissing(outcome.GetError())) return std::nullopt;
    auto object = Expect(std::move(outcome), "read", location);
    std::ostringstream bytes;
    bytes << object.GetBody().rdbuf();
    return std::move(bytes).str();
  }

  std::optional<int64_t> SizeOf(const std::string& location) {
    auto outcome = client_->HeadObject(For<s3::HeadObjectRequest>(location));
    if (!outcome.IsSuccess() && IsMissing(outcome.GetError())) return std::nullopt;
    return Expect(std::move(outcome), "read", location).GetContentLength();
  }

  void Remove(const std::string& location) {
    const auto outcome = client_->DeleteObject(For<s3::DeleteObjectRequest>(location));
    if (!outcome.IsSuccess() && !IsMissing(outcome.GetError()))
      Fail("delete", location, outcome.GetError());
  }

  void Upload(const std::string& location, std::string_view bytes) {
    if (bytes.size() <= 2 * kPartBytes) {
      Expect(client_->PutObject(For<s3::PutObjectRequest>(location, bytes)), "write", location);
      return;
    }
    const std::string upload =
        Expect(client_->CreateMultipartUpload(For<s3::CreateMultipartUploadRequest>(location)),
               "write", location)
            .GetUploadId();
    try {
      auto request = For<s3::CompleteMultipartUploadRequest>(location);
      request.SetUploadId(upload);
      request.SetMultipartUpload(UploadParts(location, upload, bytes));
      Expect(client_->CompleteMultipartUpload(request), "write", location);
    } catch (const Error&) {
      client_->AbortMultipartUpload(
          For<s3::AbortMultipartUploadRequest>(location).WithUploadId(upload));
      throw;
    }
  }

  s3::CompletedMultipartUpload UploadParts(const std::string& location, const std::string& upload,
                                           std::string_view bytes) {
    ThreadPool pool(kPartsAtOnce);
    std::vector<std::future<s3::CompletedPart>> parts;
    for (size_t offset = 0; offset < bytes.size(); offset += kPartBytes) {
      parts.push_back(pool.Submit([&, offset] {
        const int number = static_cast<int>(offset / kPartBytes) + 1;
        auto request = For<s3::UploadPartRequest>(location, bytes.substr(offset, kPartBytes));
        request.SetUploadId(upload);
        request.SetPartNumber(number);
        s3::CompletedPart part;
        part.SetPartNumber(number);
        part.SetETag(Expect(client_->UploadPart(request), "write", location).GetETag());
        return part;
      }));
    }
    s3::CompletedMultipartUpload whole;
    for (auto& part : parts) whole.AddParts(part.get());
    return whole;
  }

  // OK, PRECONDITION_FAILED or NOT_IMPLEMENTED.
  HttpResponseCode Create(const std::string& location, std::string_view bytes) {
    for (int attempt = 0;; ++attempt) {
      auto request = For<s3::PutObjectRequest>(location, bytes);
      request.SetIfNoneMatch("*");
      const auto outcome = client_->PutObject(request);
      if (outcome.IsSuccess()) return HttpResponseCode::OK;
      const HttpResponseCode code = outcome.GetError().GetResponseCode();
      if (code == HttpResponseCode::PRECONDITION_FAILED ||
          code == HttpResponseCode::NOT_IMPLEMENTED)
        return code;
      // S3 says "conflict" while another write to the name is under way.
      if (code != HttpResponseCode::CONFLICT || attempt == kRetries)
        Fail("create", location, outcome.GetError());
    }
  }

  // Some stores accept the condition and ignore it, so it is tried once, beside `location`.
  bool CanCreateExclusively(const std::string& location) {
    const std::scoped_lock lock(mutex_);
    if (!exclusive_) {
      const std::string probe = std::format("{}/{}{}", location.substr(0, location.rfind('/')),
                                            kProbePrefix, RandomUuid());
      Create(probe, "1");
      const bool refused = Create(probe, "2") == HttpResponseCode::PRECONDITION_FAILED;
      Remove(probe);
      exclusive_ = refused;
    }
    if (!*exclusive_ && needs_exclusive_create_) {
      throw Error(ErrorKind::kConfig,
                  std::format("the store of s3://{} lacks create-if-absent (If-None-Match), so two "
                              "writers could overwrite each other's commits",
                              BucketAndKey(location).first),
                  "Upgrade the store, or set a `catalog`.");
    }
    return *exclusive_;
  }

  bool needs_exclusive_create_;
  std::unique_ptr<Aws::S3::S3Client> client_;
  std::mutex mutex_;
  std::optional<bool> exclusive_;
};

}  // namespace

AwsCredentials FindAwsCredentials() {
  UseAws();
  static auto* const chain = new Aws::Auth::DefaultAWSCredentialsProviderChain();
  const Aws::Auth::AWSCredentials found = chain->GetAWSCredentials();
  return {found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
}

std::shared_ptr<Bucket> OpenS3Store(S3Options options) {
  return std::make_shared<S3Store>(std::move(options));
}

}  // namespace headwater
