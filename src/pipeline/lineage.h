#pragma once

#include <map>
#include <vector>

#include "pipeline/config.h"

namespace headwater {

// Which tables each derived one reads. It contacts no source.
class Lineage {
 public:
  // Throws a config error for SQL that does not parse, an unknown table or a cycle.
  explicit Lineage(const Config& config);

  // Each stands after those that it reads.
  const std::vector<TableName>& derived() const { return derived_; }

  // These take a derived table, or an input of one.
  const TableConfig& Find(const TableName& name) const { return nodes_.at(name).table; }
  const std::vector<TableName>& InputsOf(const TableName& name) const {
    return nodes_.at(name).inputs;
  }
  int RankOf(const TableName& name) const { return nodes_.at(name).rank; }

  // The derived tables that come of any table, however far down, in the order of derived().
  std::vector<TableName> Below(const TableName& name) const;

  // Whether a table of the config has one.
  bool HasWatermark(const TableConfig& table) const;

 private:
  struct Node {
    TableConfig table;
    std::vector<TableName> inputs;
    int rank = 0;
  };

  void Rank(const TableName& name, std::vector<TableName>& path);

  std::map<TableName, Node> nodes_;
  std::vector<TableName> derived_;
};

}  // namespace headwater
