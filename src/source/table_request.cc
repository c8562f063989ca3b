#include "source/table_request.h"

#include <algorithm>
#include <format>

namespace headwater {

bool IsRead(const TableRequest& request, std::span<const std::string> key,
            const std::string& name) {
  return std::ranges::contains(key, name) || !request.wants || request.wants(name);
}

void CheckKeyNames(std::string_view table, std::span<const std::string> key,
                   std::span<const std::string> columns) {
  for (const std::string& name : key) {
    const bool is_repeated = std::ranges::count(key, name) > 1;
    if (!is_repeated && std::ranges::contains(columns, name)) continue;
    throw Error(ErrorKind::kConfig,
                is_repeated ? std::format("the key names {} twice", QuoteIdentifier(name))
                            : std::format("{} has no key column {}", table, QuoteIdentifier(name)),
                "Correct the table's `key` in the config.");
  }
}

bool CheckNamedColumns(std::string_view table, std::span<const NamedColumn> before,
                       std::span<const NamedColumn> now, const TableRequest& request,
                       std::span<const std::string> key) {
  bool passed_on = false;
  for (const NamedColumn& old : before) {
    const auto same = std::ranges::find(now, old.id, &NamedColumn::id);
    if (same != now.end() && IsRead(request, key, same->name) &&
        request.hidden.contains(old.name) && !request.hidden.contains(same->name)) {
      throw Error(ErrorKind::kConfig,
                  std::format("column {} of {}, which is masked or excluded, was renamed to {}",
                              QuoteIdentifier(old.name), table, QuoteIdentifier(same->name)),
                  "Add the new name to `mask` or `exclude`.");
    }
    const auto heir = std::ranges::find(now, old.name, &NamedColumn::name);
    passed_on |=
        heir != now.end() && heir->id != old.id && request.shaping.contains(FoldCase(old.name));
  }
  return passed_on;
}

}  // namespace headwater
