#include "ingest/export_reader.h"

#include <algorithm>
#include <utility>

namespace headwater {
namespace {

class ExportReader final : public MessageReader {
 public:
  ExportReader(const IngestTable& spec, Subscription subscription, MessageSource& source, bool once,
               std::stop_token stop)
      : spec_(spec),
        subscription_(std::move(subscription)),
        source_(source),
        once_(once),
        stop_(std::move(stop)) {}

  std::vector<size_t> tables() const override { return {0}; }

  std::vector<Parcel> Next(int64_t max_bytes) override {
    if (files_) return files_->Next(max_bytes);
    files_ = spec_.open_export(subscription_, stop_);
    subscription_.taken.clear();
    std::unique_ptr<MessageReader> topic = OpenTopic(subscription_);
    std::vector<Parcel> parcels = topic->Next(max_bytes);
    const bool is_quiet = std::exchange(parcels.front().ended, false);
    // A topic that does not exist yet is a failure only for a run that must end.
    if (parcels.front().failure)
      return once_ ? parcels : OpenTopic(subscription_, /*once=*/false)->Next(max_bytes);
    if (is_quiet)
      topic = OpenTopic({.patterns = subscription_.patterns, .format = subscription_.format});
    while (true) {
      for (Parcel& parcel : topic->Next(max_bytes)) {
        if (!parcel.ended && !parcel.failure &&
            std::ranges::all_of(parcel.portions, &std::span<const Message>::empty,
                                &Portion::messages))
          continue;
        parcels.push_back({.portions = std::move(parcel.portions), .is_sample = true});
        return parcels;
      }
      if (stop_.stop_requested()) throw Error(ErrorKind::kCancelled, "stopped before the export");
    }
  }

 private:
  std::unique_ptr<MessageReader> OpenTopic(Subscription subscription, bool once = true) const {
    return std::move(source_.Open({std::move(subscription)}, once).front());
  }

  const IngestTable& spec_;
  Subscription subscription_;
  MessageSource& source_;
  bool once_;
  std::stop_token stop_;
  std::unique_ptr<MessageReader> files_;
};

}  // namespace

std::unique_ptr<MessageReader> ReadExport(const IngestTable& spec, Subscription subscription,
                                          MessageSource& source, bool once, std::stop_token stop) {
  return std::make_unique<ExportReader>(spec, std::move(subscription), source, once,
                                        std::move(stop));
}

}  // namespace headwater
