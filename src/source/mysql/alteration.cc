#include "source/mysql/alteration.h"

#include <algorithm>
#include <utility>

namespace headwater::mysql {
namespace {

class AlterationParser {
 public:
  Alteration Run(SqlScanner words) && {
    const std::span<const SqlWord> all = words.rest();
    for (size_t at = 0; at + 3 <= all.size(); ++at) {
      result_.adds_cascade |= all[at].Is("on") &&
                              (all[at + 1].Is("delete") || all[at + 1].Is("update")) &&
                              (all[at + 2].Is("cascade") || all[at + 2].Is("set"));
    }
    // Rows whose value no new list has are dropped. New ranges must cover the old ones.
    const auto has = [&](std::string_view keyword) {
      return std::ranges::any_of(all, [&](const SqlWord& word) { return word.Is(keyword); });
    };
    result_.moves_rows = has("reorganize") && has("in");
    while (!words.done() && !ends_in_list_) ReadClause(words.TakeClause());
    return std::move(result_);
  }

 private:
  void ReadClause(SqlScanner words) {
    if (words.Take("add")) return ReadAdd(words);
    if (words.Take("drop")) return ReadDrop(words);
    if (words.Take("rename")) return ReadRename(words);
    if (const bool renames = words.Sees({"change"}); words.Take({"change", "modify"})) {
      words.Take("column");
      std::string from = words.TakeName();
      std::string to = renames ? words.TakeName() : from;
      result_.is_understood &= !from.empty();
      return ReadDefinition(std::move(from), std::move(to), words);
    }
    if (words.Take("convert")) {
      result_.converts_text = true;
    } else if (words.Sees({"truncate", "exchange", "discard", "import"})) {
      result_.moves_rows = ends_in_list_ = true;
      while (!words.done() && !words.Take("table")) words.Skip();
      if (!words.done()) result_.exchanged_with = TakeTableName(words);
    } else if (words.Sees({"analyze", "check", "coalesce", "optimize", "order", "partition",
                           "rebuild", "remove", "reorganize", "repair"})) {
      ends_in_list_ = true;
    } else {
      ReadOptions(words);
    }
  }

  void ReadOptions(SqlScanner words) {
    result_.is_understood &= words.Sees({"algorithm",
                                         "alter",
                                         "auto_increment",
                                         "autoextend_size",
                                         "avg_row_length",
                                         "char",
                                         "character",
                                         "charset",
                                         "checksum",
                                         "collate",
                                         "comment",
                                         "compression",
                                         "default",
                                         "delay_key_write",
                                         "disable",
                                         "enable",
                                         "encryption",
                                         "engine",
                                         "engine_attribute",
                                         "force",
                                         "key_block_size",
                                         "lock",
                                         "max_rows",
                                         "min_rows",
                                         "pack_keys",
                                         "row_format",
                                         "secondary_engine",
                                         "secondary_engine_attribute",
                                         "secondary_load",
                                         "secondary_unload",
                                         "stats_auto_recalc",
                                         "stats_persistent",
                                         "stats_sample_pages",
                                         "tablespace",
                                         "with",
                                         "without"});
    // Some engines keep no rows.
    for (const bool is_option = !words.Sees({"alter"}); is_option && !words.done(); words.Skip()) {
      if (!words.Take("engine")) continue;
      words.Take("=");
      result_.moves_rows |= !words.Sees({"innodb"});
    }
  }

  void ReadAdd(SqlScanner words) {
    words.Take("column");
    for (SqlScanner list(words.Sees({"("}) ? words.Skip() : words.rest()); !list.done();) {
      SqlScanner added = list.TakeClause();
      if (added.Sees({"check", "constraint", "foreign", "fulltext", "index", "key", "partition",
                      "primary", "spatial", "unique"}))
        continue;
      std::string name = added.TakeName();
      ReadDefinition("", std::move(name), added);
    }
  }

  void ReadDefinition(std::string from, std::string to, SqlScanner words) {
    result_.is_understood &= !to.empty();
    const bool is_new = from.empty();
    ColumnEdit edit{std::move(from), std::move(to), /*redefines=*/true};
    // A TIMESTAMP may get a default that nobody wrote.
    edit.fills_rows = is_new && words.Sees({"timestamp"});
    while (!words.done() && !words.Sees({"partition"})) {
      if (words.Take("first")) {
        edit.after.emplace();
      } else if (words.Take("after")) {
        edit.after = words.TakeName();
      } else if (words.Take("default")) {
        edit.fills_rows |= is_new && !words.Sees({"null"});
      } else {
        edit.fills_rows |= words.Sees({"as", "auto_increment", "serial"}) ||
                           (is_new && words.Sees({"not", "key"}));
        words.Skip();
      }
    }
    result_.columns.push_back(std::move(edit));
  }

  void ReadDrop(SqlScanner words) {
    result_.drops_constraint |= words.Sees({"foreign", "constraint"});
    if (words.Take("partition")) {
      result_.moves_rows = ends_in_list_ = true;
    } else if (words.Take("primary")) {
      result_.dropped_indexes.emplace_back("PRIMARY");
    } else if (words.Take({"index", "key", "constraint"})) {
      result_.dropped_indexes.push_back(words.TakeName());
    } else if (!words.Take({"foreign", "check"})) {
      words.Take("column");
      result_.columns.push_back({.from = words.TakeName()});
      result_.is_understood &= !result_.columns.back().from.empty();
    }
  }

  void ReadRename(SqlScanner words) {
    if (words.Take("column")) {
      ColumnEdit& edit = result_.columns.emplace_back(words.TakeName());
      words.Take("to");
      edit.to = words.TakeName();
      result_.is_understood &= !edit.from.empty() && !edit.to.empty();
    } else if (words.Take({"index", "key"})) {
      result_.dropped_indexes.push_back(words.TakeName());
    } else {
      words.Take({"to", "as", "="});
      result_.renamed_to = TakeTableName(words);
    }
  }

  Alteration result_;
  bool ends_in_list_ = false;  // Of partitions or columns, whose commas begin no clause.
};

}  // namespace

Alteration Alteration::Parse(SqlScanner words, const SqlMode& mode) {
  Alteration alteration = AlterationParser().Run(words);
  alteration.is_strict = mode.is_strict;
  alteration.pads_chars = mode.pads_chars;
  return alteration;
}

TableName TakeTableName(SqlScanner& words) {
  std::string first = words.TakeName();
  if (!words.Take(".")) return {.name = std::move(first)};
  return {std::move(first), words.TakeName()};
}

}  // namespace headwater::mysql
