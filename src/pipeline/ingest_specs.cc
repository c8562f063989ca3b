#include "pipeline/ingest_specs.h"

#include <algorithm>
#include <format>
#include <set>

#include "iceberg/partition.h"

namespace headwater {

ColumnRules ColumnRulesOf(const TableConfig& table) {
  const MessagesConfig& messages = *table.messages;
  const bool is_debezium = messages.subscription.format.is_debezium();
  ColumnRules rules{.pins = table.selection.columns,
                    .ticks_per_second = messages.ticks_per_second,
                    .times = {messages.event_time},
                    .fixed = {table.key.begin(), table.key.end()},
                    .reserved = {kOrderColumn, kWrittenAtColumn},
                    .max_columns = messages.max_columns,
                    .spelling = {is_debezium, messages.base64_decimals}};
  rules.fixed.insert({table.rules.order_by, messages.event_time, kShardColumn});
  if (messages.dedupe) rules.fixed.insert(messages.dedupe->by.begin(), messages.dedupe->by.end());
  // A number there may as well be a version.
  if (!messages.ticks_per_second.contains("")) rules.times.insert(table.rules.order_by);
  for (const std::string& term : table.partition_by) {
    const auto [column, is_time] = iceberg::SourceOfTerm(term);
    rules.fixed.insert(column);
    if (!is_time) continue;
    rules.times.insert(column);
    rules.reserved.insert(FoldCase(std::format("{}_{}", column, term.substr(0, term.find('(')))));
  }
  if (table.rules.marks_deletes) rules.reserved.insert(kDeletedColumn);
  if (is_debezium && !table.key.empty()) rules.reserved.insert(kPositionColumn);

  // What `query` and `changes` print can be taken by another table.
  std::set<std::string, std::less<>> ignored(table.selection.exclude.begin(),
                                             table.selection.exclude.end());
  ignored.insert({kOrderColumn, kWrittenAtColumn});
  if (!table.key.empty()) ignored.insert(kOpColumn);
  if (!table.key.empty() && is_debezium) ignored.insert("__deleted");
  rules.wants = [ignored, include = table.selection.include,
                 needed = rules.fixed](std::string_view column) {
    return needed.contains(std::string(column)) ||
           (!ignored.contains(column) &&
            (!include || column == kOpColumn || std::ranges::contains(*include, column)));
  };
  return rules;
}

namespace {

// As an export names it: by `table`, or else by the end of the topic's name.
std::string ExportedName(const MessagesConfig& messages) {
  const std::string& topic = messages.subscription.patterns.front();
  return messages.table ? messages.table->ToString()
                        : topic.substr(topic.rfind('.', topic.rfind('.') - 1) + 1);
}

IngestTable TableOf(const Config& config, const Warehouse& warehouse, const TableConfig& table,
                    const avro::SchemaRegistry& registry) {
  const MessagesConfig& messages = *table.messages;
  IngestTable spec{.name = table.name.ToString(),
                   .catalog = warehouse.CatalogOf(table),
                   .rejects = warehouse.CatalogOf(table.RejectsTable()),
                   .subscription = messages.subscription,
                   .decode = {.format = messages.subscription.format,
                              .registry = registry,
                              .columns = ColumnRulesOf(table),
                              .key = table.key,
                              .order_by = table.rules.order_by,
                              .event_time = messages.event_time,
                              .patches = table.patches,
                              .stops = messages.stops,
                              .table = messages.table,
                              .shard_column = table.sharded ? kShardColumn : ""},
                   .rules = table.rules,
                   .partition_by = table.partition_by,
                   .timing = messages.timing,
                   .dedupe = messages.dedupe,
                   .retain = messages.retain,
                   .commit_interval = table.commit_interval,
                   .writer = WriterOptionsFor(config, table)};
  if (spec.decode.is_ordered_by_position()) spec.rules.order_by = kPositionColumn;
  spec.writer.files.min_parallel_threads = 2;
  spec.writer.intent = table.patches                      ? Intent::kPatch
                       : spec.decode.format.is_debezium() ? Intent::kFollow
                                                          : Intent::kReplace;
  if (!messages.export_path.empty()) {
    spec.open_export = [&config, &messages](Subscription subscription,
                                            const std::stop_token& stop) {
      subscription.patterns = {messages.export_path};
      return files::OpenExport(std::move(subscription), ExportedName(messages), config.s3, stop);
    };
  }
  return spec;
}

}  // namespace

IngestSpec IngestSpecOf(const Config& config, const Warehouse& warehouse,
                        const SourceConfig& source,
                        const std::function<bool(const std::string&)>& selects) {
  IngestSpec spec{.name = source.name, .tick = std::chrono::seconds(1)};
  spec.connect = [&source](const std::stop_token& stop) {
    return source.kafka ? kafka::OpenSource(*source.kafka, stop)
                        : files::OpenSource(*source.files, stop);
  };
  const avro::SchemaRegistry registry =
      source.registry ? kafka::OpenRegistry(*source.registry) : nullptr;
  for (const TableConfig& table : config.tables) {
    if (table.source != source.name) continue;
    IngestTable& made = spec.tables.emplace_back(TableOf(config, warehouse, table, registry));
    made.selected = !selects || selects(made.name);
    spec.tick = std::min(spec.tick, table.commit_interval);
    spec.can_reread &=
        !made.selected || source.kafka || made.subscription.patterns.front() != files::kStdin;
  }
  if (!spec.can_reread && std::ranges::count_if(spec.tables, &IngestTable::selected) > 1) {
    throw Error(
        ErrorKind::kConfig,
        std::format("a table of the source \"{}\" reads stdin, and it has others", source.name),
        "Give that table a source of its own, or run it alone with --select.");
  }
  return spec;
}

}  // namespace headwater
