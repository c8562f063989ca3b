#include "pipeline/derived_specs.h"

#include <algorithm>
#include <thread>

#include "pipeline/table_status.h"

namespace headwater {

int ChainsAtOnce(const Config& config) {
  constexpr int64_t kBytesPerChain = 512 * kMiB;
  return static_cast<int>(std::clamp<int64_t>(config.memory_limit / kBytesPerChain, 1,
                                              std::thread::hardware_concurrency()));
}

std::vector<DerivedSpec> DerivedSpecsOf(const Config& config, const Warehouse& warehouse,
                                        const Lineage& lineage) {
  constexpr int64_t kBytesPerThread = 128 * kMiB;
  const int64_t memory = config.memory_limit / 2 / ChainsAtOnce(config);
  std::vector<DerivedSpec> specs;
  for (const TableName& name : lineage.derived()) {
    const TableConfig& table = lineage.Find(name);
    DerivedSpec& spec = specs.emplace_back(
        DerivedSpec{.name = name.ToString(),
                    .derivation = table.derivation.value(),
                    .key = table.key,
                    .partition_by = table.partition_by,
                    .commit_interval = table.commit_interval,
                    .catalog = warehouse.CatalogOf(table),
                    .rejects = warehouse.CatalogOf(table.RejectsTable()),
                    .writer = WriterOptionsFor(config, table),
                    .memory_bytes = memory,
                    .threads = static_cast<int>(std::clamp<int64_t>(
                        memory / kBytesPerThread, 1, std::thread::hardware_concurrency()))});
    spec.writer.intent = Intent::kReplace;
    for (const TableName& read : lineage.InputsOf(name)) {
      const TableConfig& input = lineage.Find(read);
      InputSpec& made =
          spec.inputs.emplace_back(read, warehouse.CatalogOf(input), input.unique_across_shards,
                                   input.external.has_value(), lineage.RankOf(read));
      if (lineage.HasWatermark(input))
        made.read_watermark = [&] {
          return StatusReader(config, warehouse, lineage).Of(input).watermark;
        };
    }
  }
  return specs;
}

}  // namespace headwater
