#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "client/kafka/handle.h"
#include "model/message_source.h"

namespace headwater::kafka {

struct SourceOptions {
  Settings settings;  // With bootstrap.servers.
  std::string group;  // That the offsets are mirrored to.
};

// It connects when it is first used.
std::unique_ptr<MessageSource> OpenSource(SourceOptions options, const std::stop_token& stop);

}  // namespace headwater::kafka
