#pragma once

#include "derive/program.h"
#include "table/file_scan.h"

namespace headwater {

// Makes a tree's rows by going up from each node.
class TreeWalker {
 public:
  static constexpr int kMaxDepth = 1000;

  // Both must outlive it.
  TreeWalker(const DerivedSpec& spec, const Program& program);

  // Takes the rows of Tree::sql. Throws an input error for a node that
  // is too deep, and for an id that a parent shares with another node.
  NextBatch Run(const NextBatch& nodes);

 private:
  const DerivedSpec& spec_;
  const Program& program_;

  // For each column that is a union, by its name: sorts its values, and keeps one of each.
  std::map<std::string, Statement> merging_;
};

}  // namespace headwater
