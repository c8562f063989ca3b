#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "store/object_store.h"
#include "sync/verdict.h"

namespace headwater {

// What a command asks of whichever process follows a source.
struct Request {
  enum class Kind { kResync, kVerify, kRepair, kReattach, kApprove };

  Kind kind = Kind::kResync;
  std::string table;  // Empty for all.
  std::string shard;  // A host's name or a value of `_shard`. Empty for all.
  Timestamp made_at = Now();
};

struct Answer {
  std::optional<Error> error;
  int64_t shards = 0;  // That it was done for.
  Verdict verdict;
};

// Requests lie in <warehouse>/_headwater/requests/<source>/ until they are answered, so one
// outlives the process that was working on it. An answer lies there until it is taken, or for a
// day.
class RequestBox {
 public:
  RequestBox(std::shared_ptr<ObjectStore> store, const std::string& warehouse,
             const std::string& source);

  // Returns its id. Ids sort by age.
  std::string Put(const Request& request);
  void Withdraw(const std::string& id);
  std::optional<Answer> TakeAnswer(const std::string& id);

  std::vector<std::string> List();

  // Nothing if it has been withdrawn. Throws an input error if it cannot be understood.
  std::optional<Request> Get(const std::string& id);
  void Reply(const std::string& id, const Answer& answer);

 private:
  std::shared_ptr<ObjectStore> store_;
  std::string folder_;
};

}  // namespace headwater
