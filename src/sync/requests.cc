#include "sync/requests.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <utility>

#include "base/arrow_status.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr std::string_view kRequestEnding = ".json";
constexpr std::string_view kAnswerEnding = ".answer";  // CBOR, with the keys as an Arrow stream.
constexpr Duration kAnswersKept = std::chrono::days(1);

// In the order of Request::Kind.
constexpr std::array<std::string_view, 5> kKinds = {"resync", "verify", "repair", "reattach",
                                                    "approve"};

json::binary_t Encode(const arrow::RecordBatch& rows) {
  const auto output = Ok(arrow::io::BufferOutputStream::Create());
  const auto writer = Ok(arrow::ipc::MakeStreamWriter(output, rows.schema()));
  Ok(writer->WriteRecordBatch(rows));
  Ok(writer->Close());
  const auto bytes = Ok(output->Finish());
  return std::vector(bytes->data(), bytes->data() + bytes->size());
}

std::shared_ptr<arrow::RecordBatch> Decode(const json::binary_t& bytes) {
  const auto input = std::make_shared<arrow::io::BufferReader>(
      arrow::Buffer::FromString({bytes.begin(), bytes.end()}));
  return Ok(Ok(arrow::ipc::RecordBatchStreamReader::Open(input))->Next());
}

[[noreturn]] void FailUnknown(const std::string& location) {
  throw Error(ErrorKind::kInput, location + " is damaged, or was written by a later release",
              "Run the same release of Headwater for `run` and for the other commands.");
}

}  // namespace

RequestBox::RequestBox(std::shared_ptr<ObjectStore> store, const std::string& warehouse,
                       const std::string& source)
    : store_(std::move(store)),
      folder_(warehouse + "/_headwater/requests/" + PathSegment(source) + "/") {}

std::string RequestBox::Put(const Request& request) {
  std::string id = NewFileName("");
  const json stored = {{"version", kVersion},
                       {"kind", kKinds.at(std::to_underlying(request.kind))},
                       {"table", request.table},
                       {"shard", request.shard}};
  store_->Replace(folder_ + id + kRequestEnding.data(),
                  stored.dump(-1, ' ', false, json::error_handler_t::replace));
  return id;
}

void RequestBox::Withdraw(const std::string& id) {
  store_->Delete(folder_ + id + kRequestEnding.data());
}

std::vector<std::string> RequestBox::List() {
  std::vector<std::string> ids;
  for (const std::string& name : store_->List(folder_.substr(0, folder_.size() - 1))) {
    if (MadeAt(name) == 0) continue;
    if (name.ends_with(kRequestEnding)) {
      ids.push_back(name.substr(0, name.size() - kRequestEnding.size()));
    } else if (MadeAt(name) < ToMillis(Now() - kAnswersKept)) {
      store_->Delete(folder_ + name);
    }
  }
  return ids;
}

std::optional<Request> RequestBox::Get(const std::string& id) {
  const std::string location = folder_ + id + kRequestEnding.data();
  const std::optional<std::string> text = store_->Get(location);
  if (!text) return std::nullopt;
  try {
    const json stored = json::parse(*text);
    const auto* kind = std::ranges::find(kKinds, stored.at("kind").get<std::string>());
    if (stored.at("version") != kVersion || kind == kKinds.end()) FailUnknown(location);
    return Request{static_cast<Request::Kind>(kind - kKinds.begin()), stored.at("table"),
                   stored.at("shard"), Timestamp(std::chrono::milliseconds(MadeAt(id)))};
  } catch (const json::exception&) {
    FailUnknown(location);
  }
}

void RequestBox::Reply(const std::string& id, const Answer& answer) {
  const Verdict& verdict = answer.verdict;
  json stored = {{"version", kVersion},
                 {"shards", answer.shards},
                 {"counts", {verdict.compared, verdict.missing, verdict.extra, verdict.different}}};
  if (verdict.keys) stored["keys"] = Encode(*verdict.keys);
  if (const std::optional<Error>& error = answer.error)
    stored["error"] = {error->kind() == ErrorKind::kConfig, error->what(), error->remedy()};
  std::string bytes;
  json::to_cbor(stored, bytes);
  store_->Replace(folder_ + id + kAnswerEnding.data(), bytes);
  Withdraw(id);
}

std::optional<Answer> RequestBox::TakeAnswer(const std::string& id) {
  const std::string location = folder_ + id + kAnswerEnding.data();
  const std::optional<std::string> bytes = store_->Get(location);
  if (!bytes) return std::nullopt;
  store_->Delete(location);
  try {
    const json stored = json::from_cbor(*bytes);
    if (stored.at("version") != kVersion) FailUnknown(location);
    const json& counts = stored.at("counts");
    Answer answer{.shards = stored.at("shards"),
                  .verdict = {counts.at(0), counts.at(1), counts.at(2), counts.at(3)}};
    if (stored.contains("keys")) answer.verdict.keys = Decode(stored.at("keys").get_binary());
    if (stored.contains("error")) {
      const json& error = stored.at("error");
      answer.error.emplace(error.at(0) ? ErrorKind::kConfig : ErrorKind::kInput, error.at(1),
                           error.at(2));
    }
    return answer;
  } catch (const json::exception&) {
    FailUnknown(location);
  }
}

}  // namespace headwater
