#pragma once

#include <mutex>
#include <optional>

#include "derive/lookup/lookup_spec.h"
#include "sql/statement.h"

namespace headwater {

// SQL for the texts of a key, which are the same for equal values however these are spelt.
std::string KeySql(const Schema& columns, const std::vector<std::string>& values);

// Tells the keys of a lookup's rows. Thread-safe.
class RowKeys {
 public:
  // `columns` must outlive it.
  explicit RowKeys(const Schema& columns) : columns_(columns) {}

  // As the store has spelt it. Nothing if it has a null.
  std::optional<std::string> Of(std::string_view row) const;

  // As KeySql spells them. Throws an input error for one that is not of its type.
  std::vector<std::string> Respell(std::span<const std::string> keys);

 private:
  const Schema& columns_;
  std::mutex mutex_;
  std::optional<Statement> respelling_;
};

}  // namespace headwater
