#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "app/row_writer.h"

// Each command prints its result and returns the exit status, or throws.
namespace headwater::app {

constexpr int kSuccess = 0;
constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

int DemoCommand(int seconds);
int InitCommand(const std::filesystem::path& config_file, const std::string& url);
int DoctorCommand(const std::filesystem::path& config_file, bool json);
int RunCommand(const std::filesystem::path& config_file, bool once,
               const std::vector<std::string>& select);
int StatusCommand(const std::filesystem::path& config_file, bool json);
int QueryCommand(const std::filesystem::path& config_file, const std::string& sql, Format format);
int GetCommand(const std::filesystem::path& config_file, const std::string& table,
               const std::vector<std::string>& keys, Format format);
int TeardownCommand(const std::filesystem::path& config_file, const std::string& source,
                    bool confirmed);

}  // namespace headwater::app
