#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/row_writer.h"
#include "pipeline/run.h"

// Each command prints its result and returns the exit status, or throws.
namespace headwater::app {

constexpr int kSuccess = 0;
constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

// The config, with the tables that its wildcards have made so far.
Config OpenConfig(const std::filesystem::path& config_file);

int DemoCommand(int seconds);
int InitCommand(const std::filesystem::path& config_file, const std::string& url);
int DoctorCommand(const std::filesystem::path& config_file, bool json);
int RunCommand(const std::filesystem::path& config_file, RunOptions options);
int DryRunCommand(const std::filesystem::path& config_file, const RunOptions& options);
int VerifyCommand(const std::filesystem::path& config_file, const std::string& table,
                  const std::optional<std::string>& shard, bool repair, bool json);
int ResyncCommand(const std::filesystem::path& config_file, const std::string& table,
                  const std::optional<std::string>& shard);
int ReattachCommand(const std::filesystem::path& config_file, const std::string& source,
                    const std::optional<std::string>& shard);
int BackfillCommand(const std::filesystem::path& config_file, const std::string& table,
                    const std::optional<std::string>& from, const std::optional<std::string>& to);
int ExplainCommand(const std::filesystem::path& config_file, const std::string& table, bool json);
int MapCommand(const std::filesystem::path& config_file, const std::string& table, Format input,
               Format output);
int StatusCommand(const std::filesystem::path& config_file, bool json);
int WaitCommand(const std::filesystem::path& config_file, const std::string& table,
                const std::string& until, const std::optional<std::string>& timeout);
int QueryCommand(const std::filesystem::path& config_file, const std::string& sql,
                 const std::optional<std::string>& as_of, Format format);
int GetCommand(const std::filesystem::path& config_file, const std::string& table,
               const std::vector<std::string>& keys, Format format);
int HistoryCommand(const std::filesystem::path& config_file, const std::string& table, bool json);
int PinCommand(const std::filesystem::path& config_file, const std::string& table,
               const std::string& name, const std::optional<std::string>& when);
int UnpinCommand(const std::filesystem::path& config_file, const std::string& table,
                 const std::string& name);
int PauseCommand(const std::filesystem::path& config_file, const std::string& table, bool pause);
int RollbackCommand(const std::filesystem::path& config_file, const std::string& table,
                    const std::string& when);

struct ChangesRequest {
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> consumer;
};
int ChangesCommand(const std::filesystem::path& config_file, const std::string& table,
                   const ChangesRequest& request, Format format);

struct WriteArguments {
  std::vector<std::string> files;
  std::vector<std::string> columns;
  std::optional<std::string> merge;
  std::optional<std::string> format;
  std::optional<std::string> delimiter;
};
int WriteCommand(const std::filesystem::path& config_file, const std::string& table,
                 const WriteArguments& arguments);
int CompactCommand(const std::filesystem::path& config_file, const std::string& table);
int EraseCommand(const std::filesystem::path& config_file, const std::string& table,
                 const std::optional<std::string>& where, bool keeps_rejects);
int TeardownCommand(const std::filesystem::path& config_file, const std::string& source,
                    const std::optional<std::string>& shard, bool confirmed);

}  // namespace headwater::app
