#include "sync/attach.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/error.h"

namespace headwater {
namespace {

constexpr const char* kSourceTableKey = "headwater.source-table";
constexpr const char* kSelectionKey = "headwater.selection";

struct Layout {
  Schema schema;
  iceberg::PartitionSpec spec;
  iceberg::Properties properties;
};

Layout LayOut(const TableSpec& spec, const Shaper& shaper) {
  Layout layout{.schema = StoredSchema(shaper.schema()),
                .properties = {{kSourceTableKey, spec.request.table.ToString()},
                               {kSelectionKey, shaper.Fingerprint()}}};
  layout.spec = iceberg::ParsePartitionSpec(spec.partition_by, layout.schema);
  return layout;
}

std::string DescribeDifference(const Schema& stored, const Schema& wanted) {
  for (const Field& field : wanted.fields) {
    if (!stored.Find(field.name)) return std::format("it lacks the column \"{}\"", field.name);
  }
  for (const Field& field : stored.fields) {
    const std::optional<int> column = wanted.Find(field.name);
    if (!column) return std::format("its column \"{}\" is no longer followed", field.name);
    const std::string type = wanted.fields[*column].type.ToString();
    if (type != field.type.ToString()) {
      return std::format("its column \"{}\" is {}, not {}", field.name, field.type.ToString(),
                         type);
    }
  }
  return "its key or the order of its columns differs";
}

void CheckFits(const iceberg::Table& table, const Layout& layout) {
  const auto differs = [&](const char* key) {
    const auto found = table.properties().find(key);
    return found == table.properties().end() || found->second != layout.properties.at(key);
  };
  std::string cause;
  if (differs(kSourceTableKey)) {
    cause = "it is not a copy of " + layout.properties.at(kSourceTableKey);
  } else if (table.schema() != layout.schema) {
    cause = DescribeDifference(table.schema(), layout.schema);
  } else if (differs(kSelectionKey)) {
    cause = "it was filled under another where, mask, mask_key or columns";
  } else if (table.spec() != layout.spec) {
    cause = "it has another partition_by";
  } else {
    return;
  }
  throw Error(
      ErrorKind::kInput,
      "the lake's table no longer fits its source's schema and the config: " + cause,
      "If the config was changed by mistake, change it back. " + HowToCopyAfresh(table.location()));
}

}  // namespace

std::string HowToCopyAfresh(std::string_view location) {
  return std::format(
      "To copy the table afresh, stop Headwater, remove the folder {} and run again.",
      location.substr(location.find("//") + 2));
}

AttachedTable Attach(const TableSpec& spec, Source& source,
                     const std::shared_ptr<ObjectStore>& store,
                     std::optional<iceberg::Table> stored, const std::string& shape) {
  if (shape.empty()) {
    const Layout planned = LayOut(spec, *spec.make_shaper(source.Describe(spec.request)));
    if (stored) CheckFits(*stored, planned);
  }
  FollowedTable followed = source.Follow(spec.request, shape);
  std::unique_ptr<Shaper> shaper = spec.make_shaper(followed.description);
  const Layout layout = LayOut(spec, *shaper);
  if (stored) {
    CheckFits(*stored, layout);
  } else {
    stored =
        iceberg::Table::Create(store, spec.location, layout.schema, layout.spec, layout.properties);
    for (const std::string& notice : followed.description.notices) {
      spdlog::warn("{}: {}", spec.name, notice);
    }
  }
  return {std::move(followed), std::move(shaper), std::move(*stored)};
}

}  // namespace headwater
