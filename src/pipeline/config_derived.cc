#include <glob.h>

#include <arrow/buffer.h>
#include <arrow/io/file.h>

#include <algorithm>
#include <format>
#include <memory>

#include "base/arrow_status.h"
#include "codec/value.h"
#include "pipeline/config_parts.h"

namespace headwater {
namespace {

constexpr int64_t kMaxSqlBytes = kMiB;

SqlText ReadSqlFile(const Setting& setting, const std::filesystem::path& path) {
  const auto bytes = arrow::io::ReadableFile::Open(path).Map(
      [](const auto& file) { return file->Read(kMaxSqlBytes + 1); });
  if (!bytes.ok())
    setting.Refuse(std::format("cannot read {}", path.string()),
                   "Name a file that this user can read.");
  std::string_view text(**bytes);
  if (std::ssize(text) > kMaxSqlBytes)
    setting.Refuse(std::format("{} is larger than {}", path.string(), FormatBytes(kMaxSqlBytes)),
                   "Put its data in a table.");
  if (text.contains('\0') || !IsUtf8(text))
    setting.Refuse(path.string() + " is not UTF-8 text", "Save it as UTF-8.");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return {path.string(), std::string(text)};
}

TreeDefinition::From ReadFrom(const Setting& setting, const Setting& tree) {
  const auto column = [&](const char* key, const char* example) {
    const std::optional<Setting> own = setting.is_map() ? setting.Find(key) : std::nullopt;
    return own ? *own : tree.Require(key, example);
  };
  if (setting.is_map()) setting.AllowKeys({"table", "id", "parent", "stop_at"});
  const auto optional = [&](const char* key, const char* example) {
    const Setting value = column(key, example);
    return value.is_null() && setting.is_map() ? "" : value.Text();
  };
  const bool stops = tree.Find("stop_at") || (setting.is_map() && setting.Find("stop_at"));
  return {Parse(setting.is_map() ? setting.Require("table", "raw.pages") : setting, "a table name",
                [](std::string_view text) { return TableName::Parse(text); }),
          column("id", "id").Text(), optional("parent", "parent_id"),
          stops ? optional("stop_at", "") : ""};
}

TreeDefinition ReadTree(const Setting& setting) {
  using enum TreeDefinition::Inheritance;
  setting.AllowKeys({"from", "id", "parent", "inherit", "stop_at"});
  TreeDefinition tree;
  const Setting from = setting.Require("from", "raw.blocks");
  for (const Setting& item : from.is_list() ? from.Items() : std::vector{from}) {
    TreeDefinition::From read = ReadFrom(item, setting);
    if (std::ranges::contains(tree.from, read.table, &TreeDefinition::From::table))
      item.Refuse("the table is listed twice", "Remove one of the two.");
    tree.from.push_back(std::move(read));
  }
  if (tree.from.empty()) from.Refuse("the list is empty", "Name the table that has the nodes.");
  if (const auto inherit = setting.Find("inherit")) {
    for (const auto& [column, how] : inherit->Entries())
      tree.inherit.emplace_back(
          column.Text(),
          ReadChoice<TreeDefinition::Inheritance>(how, {{"union", kUnion}, {"nearest", kNearest}}));
  }
  return tree;
}

}  // namespace

void ReadMacros(const Setting& root, const std::filesystem::path& base, Functions& functions) {
  const std::optional<Setting> setting = root.Find("functions");
  if (!setting) return;
  for (const Setting& item : setting->is_list() ? setting->Items() : std::vector{*setting}) {
    std::string folder;
    for (const char c : base.string())
      folder += c == '/' ? std::string("/") : std::format("\\{}", c);
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owned(&found, globfree);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is unsafe only with a tilde to expand.
    if (glob((std::filesystem::path(folder) / item.Text()).c_str(), 0, nullptr, &found) != 0)
      item.Refuse(item.Shown() + " matches no file", "Paths are relative to the config file.");
    for (const char* path : std::span(found.gl_pathv, found.gl_pathc))
      functions.macros.push_back(ReadSqlFile(item, path));
  }
}

std::optional<Derivation> ReadDerivation(const Setting& setting, const std::filesystem::path& base,
                                         const Config& config) {
  Derivation derivation;
  if (const auto tree = setting.Find("tree")) {
    Forbid(setting, {"sql", "sql_file", "key", "on_change", "on_error"}, "the table is a tree",
           "Remove it.");
    derivation = {.sql = {tree->Place()}, .tree = ReadTree(*tree)};
  } else if (const auto sql = setting.Find("sql")) {
    Forbid(setting, {"sql_file"}, "the table has `sql`", "Remove one of the two.");
    derivation = {{sql->Place(), sql->Text()}, config.functions};
  } else if (const auto file = setting.Find("sql_file")) {
    derivation = {ReadSqlFile(*file, base / file->Text()), config.functions};
  } else {
    Forbid(setting, {"every", "on_change"}, "the table is not derived", "Remove it.");
    return std::nullopt;
  }
  Forbid(setting, {"from", "columns", "merge", "order_by", "on_delete", "remember_deletes"},
         "the table is computed from others", "Remove it. The SQL gives its rows and their types.");
  if (const auto every = setting.Find("every"))
    derivation.every = ParseAtLeast(*every, "1s", "a duration", ParseDuration);
  if (const auto choice = setting.Find("on_error"))
    derivation.rejects = ReadChoice<bool>(*choice, {{"stop", false}, {"reject", true}});
  if (const auto choice = setting.Find("on_change"))
    derivation.keeps_lookups = ReadChoice<bool>(*choice, {{"refresh", false}, {"keep", true}});
  if (derivation.keeps_lookups) setting.Require("key", "[id]");
  return derivation;
}

}  // namespace headwater
