#include "source/mysql/statement.h"

#include <arrow/compute/exec.h>
#include <arrow/scalar.h>

#include <utility>

#include "model/columns.h"

namespace headwater::mysql {
namespace {

using Kind = Statement::Kind;
using enum Effect::Kind;

// A name that is not UTF-8 is no table's.
std::string InLowerCase(const std::string& name) {
  UseArrowCompute();
  const auto lower = arrow::compute::CallFunction("utf8_lower", {arrow::Datum(name)});
  return lower.ok() ? std::string(lower->scalar_as<arrow::StringScalar>().view()) : name;
}

class StatementParser {
 public:
  StatementParser(SqlScanner words, std::string_view schema, const SqlMode& mode, bool folds_names)
      : words_(words), schema_(schema), mode_(mode), folds_names_(folds_names) {}

  Statement Run() && {
    result_.kind = Read();
    return std::move(result_);
  }

 private:
  Kind Read() {
    if (words_.Take("begin")) return Kind::kBegin;
    if (words_.Take("commit")) return Kind::kCommit;
    if (words_.Take("xa")) return ReadXa();
    if (words_.Take("rollback"))
      return words_.Sees({"to"}) ? Kind::kRollbackToSavepoint : Kind::kRollback;
    if (words_.Take("truncate")) {
      words_.Take("table");
      Add(mode_.uses_temporary ? kMayTruncate : kTruncate, TakeTableName(words_));
    } else if (words_.Take("alter")) {
      ReadAlter();
    } else if (words_.Take("create")) {
      ReadCreate();
    } else if (words_.Take("drop")) {
      ReadDrop();
    } else if (words_.Take("rename")) {
      if (words_.Take({"table", "tables"})) ReadReplaced();
    } else if (words_.Sees({"insert", "replace", "load", "update", "delete", "with"})) {
      ReadWrite();
    } else if (!words_.done() &&
               !words_.Sees({"analyze", "flush", "grant", "install", "optimize", "release",
                             "repair", "revoke", "savepoint", "set", "uninstall"})) {
      return Kind::kUnknown;
    }
    return Kind::kPlain;
  }

  Kind ReadXa() {
    if (words_.Take("start")) return Kind::kBegin;
    if (words_.Take("commit")) return Kind::kXaCommit;
    return words_.Take("rollback") ? Kind::kXaRollback : Kind::kPlain;
  }

  TableName Resolve(TableName table) const {
    if (table.schema.empty()) table.schema = schema_;
    return Folded(std::move(table), folds_names_);
  }

  void Add(Effect::Kind kind, TableName table, Alteration alteration = {}) {
    result_.effects.push_back({kind, Resolve(std::move(table)), std::move(alteration)});
  }

  void ReadAlter() {
    if (!words_.Take("table")) return;
    TableName table = TakeTableName(words_);
    Alteration alteration = Alteration::Parse(words_, mode_);
    if (alteration.exchanged_with) Add(kAlter, *alteration.exchanged_with, {.moves_rows = true});
    if (alteration.renamed_to) Add(kReplace, *alteration.renamed_to);
    const Effect::Kind kind = alteration.renamed_to ? kReplace : kAlter;
    Add(kind, std::move(table), std::move(alteration));
  }

  // IF NOT EXISTS is logged even if it did nothing. If it did something, a DROP came before.
  void ReadCreate() {
    if (words_.Take("table") && !words_.Sees({"if"})) return Add(kReplace, TakeTableName(words_));
    // The server logs the DEFINER of each, and before that a view's ALGORITHM.
    if (!words_.Sees({"or", "algorithm", "definer"})) return;
    while (!words_.done() && !words_.Sees({"view", "function", "trigger", "procedure", "event"}))
      words_.Skip();
    const bool is_trigger = words_.Take("trigger");
    if (is_trigger) {
      while (!words_.done() && !words_.Take("on")) words_.Skip();
    } else if (!words_.Take({"view", "function"})) {
      return;
    }
    while (words_.Take({"if", "not", "exists"})) {
    }
    result_.indirection = {Resolve(TakeTableName(words_)), is_trigger};
  }

  void ReadDrop() {
    if (words_.Take("index")) {
      Alteration alteration{.dropped_indexes = {words_.TakeName()}};
      words_.Take("on");
      return Add(kAlter, TakeTableName(words_), std::move(alteration));
    }
    const bool is_schema = words_.Sees({"database", "schema"});
    if (!words_.Take({"table", "tables", "database", "schema"})) return;
    if (words_.Take("if")) words_.Take("exists");
    if (is_schema) return Add(kReplace, {.schema = words_.TakeName()});
    ReadReplaced();
  }

  void ReadReplaced() {
    do {
      Add(kReplace, TakeTableName(words_));
    } while (words_.Take({",", "to"}));
  }

  // An UPDATE or a DELETE may write to any table that it names.
  void ReadWrite() {
    for (SqlScanner all = words_; !all.done();) {
      if (all.rest().front().is_name()) {
        result_.mentions.insert(Resolve(TakeTableName(all)));
      } else {
        all = SqlScanner(all.rest().subspan(1));
      }
    }
    if (words_.Take("load")) {
      while (!words_.done() && !words_.Take("table")) words_.Skip();
    } else if (words_.Take({"insert", "replace"})) {
      while (words_.Take({"low_priority", "high_priority", "delayed", "ignore", "into"})) {
      }
    } else {
      for (const TableName& table : result_.mentions) {
        if (!table.name.empty()) Add(kWrite, table);
      }
      return;
    }
    Add(kWrite, TakeTableName(words_));
  }

  SqlScanner words_;
  std::string_view schema_;
  const SqlMode& mode_;
  bool folds_names_;
  Statement result_;
};

}  // namespace

Statement Statement::Parse(std::string_view sql, std::string_view schema, const SqlMode& mode,
                           bool folds_names) {
  const std::vector<SqlWord> words = SplitSql(sql, mode);
  if (words.size() == kMaxSqlWords) return {.kind = Kind::kUnknown};
  Statement statement = StatementParser(SqlScanner(words), schema, mode, folds_names).Run();
  // The server writes these itself, as in XA COMMIT X'62',X'',1.
  if (sql.starts_with("XA ")) statement.xid = sql.substr(sql.rfind(' '));
  return statement;
}

TableName Folded(TableName table, bool folds_names) {
  if (!folds_names) return table;
  return {InLowerCase(table.schema), InLowerCase(table.name)};
}

}  // namespace headwater::mysql
