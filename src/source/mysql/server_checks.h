#pragma once

#include "model/source.h"
#include "source/mysql/server.h"

// What a server must be like. `run` requires what `doctor` reports.
namespace headwater::mysql {

Finding CheckBinlog(Server& server);
Finding CheckRights(Server& server);

// For a server whose rights are in order.
Finding CheckLogsWhatItApplies(Server& server);

// Throws a config error unless reads of `replica` can be placed in the log of `server`.
void CheckReplica(Server& server, Server& replica);

// Waits until a replica has applied these. Throws a transient error if it gets no nearer.
void AwaitGtids(Server& replica, const GtidSet& gtids);

}  // namespace headwater::mysql
