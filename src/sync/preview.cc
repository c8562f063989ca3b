#include "sync/preview.h"

#include <map>
#include <ranges>

#include "sync/mirror_set.h"

namespace headwater {
namespace {

void PreviewHost(const SourceSpec& spec, const HostSpec& host, MirrorSet& mirrors,
                 std::map<std::string, std::string>& hosts_by_instance) {
  const std::unique_ptr<Source> source = host.connect({});
  LogExtent log = source->PreviewLog();
  if (const auto [first, is_new] = hosts_by_instance.emplace(log.instance, host.name); !is_new)
    throw SameDatabase(first->second, host.name);
  // A running process may have moved the slot on since we read the warehouse.
  if (log.start && mirrors.record().is_fresh()) log.start = LogPosition{};
  const auto listed = spec.lists_tables() ? source->ListTables() : std::vector<TableName>();
  for (Enrolment& enrolment : mirrors.Enrol(host.name, listed, log)) {
    enrolment.Run(*source, /*preview=*/true);
    mirrors.Of(enrolment).Admit(enrolment, log);
  }
}

}  // namespace

Preview PreviewSource(const SourceSpec& spec, const SyncContext& context) {
  Preview preview;
  const MirrorEvents events{
      .on_decision = [&](auto, const std::string& text) { preview.actions.push_back(text); },
      .on_stop = [&](const Error& error) { preview.errors.push_back(error); },
      .relink = [](const std::string&) {}};
  MirrorSet mirrors(spec, context, events);
  std::map<std::string, std::string> hosts_by_instance;
  for (const HostSpec& host : spec.hosts) {
    try {
      PreviewHost(spec, host, mirrors, hosts_by_instance);
    } catch (const Error& error) {
      preview.errors.push_back(
          (host.name == kDefaultName ? error : error.About("shard " + host.name)).About(spec.name));
    }
  }
  for (Mirror& mirror : mirrors.all()) {
    const auto is_here = [](const Member& member) { return member.released && !member.gone_since; };
    if (mirror.active() && std::ranges::any_of(mirror.members() | std::views::values, is_here))
      mirror.Retire();
  }
  return preview;
}

}  // namespace headwater
