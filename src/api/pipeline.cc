#include "api/pipeline.h"

#include <algorithm>

#include "base/error.h"

namespace headwater::api {
namespace {

void CheckFollowsSomething(const Config& config) {
  if (config.families.empty() && std::ranges::all_of(config.tables, [](const auto& table) {
        return table.source.empty() && !table.derivation;
      })) {
    throw Error(ErrorKind::kConfig, "the config has no tables that follow a source",
                "Add one under `tables`, such as `raw.users: {from: app, table: public.users}`.");
  }
}

}  // namespace

std::vector<Error> Run(const Config& config, const RunOptions& options,
                       const std::stop_token& stop) {
  CheckFollowsSomething(config);
  return RunPipeline(config, options, stop);
}

Preview DryRun(const Config& config, const RunOptions& options) {
  CheckFollowsSomething(config);
  return PreviewPipeline(config, options);
}

std::vector<Error> Teardown(const SourceConfig& source, const std::optional<std::string>& shard,
                            const std::function<void(const std::string&)>& say) {
  std::vector<Error> errors;
  for (const HostConfig& host : shard ? std::span(&source.FindHost(*shard), 1) : source.hosts) {
    try {
      for (const std::string& sentence : TearDownDatabase(host.database))
        say(source.has_shards ? host.name + ": " + sentence : sentence);
    } catch (const Error& error) {
      if (!source.has_shards) throw;
      errors.push_back(error.About("shard " + host.name));
    }
  }
  return errors;
}

}  // namespace headwater::api
