#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/source_reader.h"
#include "sync/copy_plan.h"

namespace headwater {

// One read of a table's source, and later what it gave.
struct Read {
  enum class Kind { kPlan, kRange, kKeys };

  Kind kind = Kind::kPlan;
  int64_t id = 0;
  int64_t plan_number = 0;
  CopyRange range;                // Of kRange. Run cuts it to what was read.
  std::vector<std::string> keys;  // Of kKeys, likewise.

  std::vector<CopyRange> plan;  // From kPlan.
  std::optional<Chunk> chunk;   // From the others. Nothing if the range's storage was rewritten.

  // A plan with no range says that the table is empty, so it too waits for the stream, until here.
  LogPosition end{};

  void Run(SourceReader& reader, TableHandle table, int64_t max_bytes);
};

// Decides what to read next for one table, and holds each result until it may be applied.
class TableReads {
 public:
  // `floor` sees no more than the read will.
  std::optional<Read> Start(const CopyPlan& plan, int64_t chunk_bytes,
                            std::shared_ptr<const ReadView> floor);

  void Finish(Read read);

  // Hands over a finished read whose end the stream has passed.
  std::optional<Read> TakeReady(const LogPosition& reached);

  // Starts a round of reading these source keys again. Call it only while none is under way.
  void Reread(std::vector<std::string> keys) { keys_ = std::move(keys); }
  bool rereading() const;

  // The read could not be used. Its range or keys will be read again, after a pause.
  void Retry(Read read);

  // What the oldest read whose rows are yet to be applied sees at least. Null if there is none.
  const ReadView* floor() const;

  // The rows of the reads so far will be thrown away and read again.
  void VoidAll();

  size_t outstanding() const { return reads_.size(); }

 private:
  struct Outstanding {
    Read read;
    std::shared_ptr<const ReadView> floor;  // Null if it gives no rows, or they are void.
    bool finished = false;
  };

  bool Has(Read::Kind kind) const;
  std::optional<Read> Choose(const CopyPlan& plan, int64_t chunk_bytes);

  std::list<Outstanding> reads_;
  std::vector<std::string> keys_;
  int64_t next_id_ = 0;
  int64_t bytes_per_key_ = kMiB;  // As the last read found. It starts wary of large values.
  Timestamp paused_until_;
};

}  // namespace headwater
