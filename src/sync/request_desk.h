#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "sync/host.h"
#include "sync/mirror_set.h"
#include "sync/requests.h"

namespace headwater {

// Carries out the requests to a source, one at a time for each table.
class RequestDesk {
 public:
  // The arguments must outlive it.
  RequestDesk(const SourceSpec& spec, const SyncContext& context, MirrorSet& mirrors,
              std::deque<Host>& hosts)
      : box_(context.store, context.warehouse, spec.name),
        mirrors_(mirrors),
        hosts_(hosts),
        once_(context.once) {}

  // Takes in new requests, and forgets those that were withdrawn.
  void Poll();

  // Moves each request on, and answers those that are done.
  void Step();

  bool idle() const { return open_.empty(); }

 private:
  using ShardId = std::pair<const Mirror*, std::string>;

  struct Open {
    Request request;
    std::set<ShardId> asked;
    std::set<ShardId> done;
    std::set<const Host*> refreshed;
    Answer answer;
  };

  // Each says whether it is done, and throws the error to answer with.
  bool Advance(const std::string& id, Open& open);
  bool Wish(const std::string& id, Open& open, Mirror& mirror, Member& member);
  bool Check(Open& open, Mirror& mirror, Member& member);

  void CheckNotHalted(Open& open, const Mirror& mirror, const Member& member);
  void Forget(const std::string& id);
  Host& HostOf(const Member& member);

  RequestBox box_;
  MirrorSet& mirrors_;
  std::deque<Host>& hosts_;
  bool once_;
  std::map<std::string, Open> open_;  // By id.
};

}  // namespace headwater
