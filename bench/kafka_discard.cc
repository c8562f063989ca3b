// Usage: kafka_discard BROKERS TOPIC PARTITIONS. Reads the topic to its end through librdkafka,
// with the settings that Headwater uses, and prints how many messages it had.

#include <cstdio>
#include <set>
#include <string>

#include "base/units.h"
#include "client/kafka/consumer.h"

namespace {

using namespace headwater::kafka;

class Discard final : public Consumer::Sink {
 public:
  void OnPartition(const Partition& partition) override { current_ = partition.number; }
  void OnHeader(std::string_view, std::string_view) override {}
  void OnMessage(const Consumer::Message&) override { ++messages; }
  void OnEnd(int64_t) override { ended.insert(current_); }

  long messages = 0;
  std::set<int> ended;

 private:
  int current_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  std::map<Partition, int64_t> offsets;
  for (int number = 0; number < std::stoi(argv[3]); ++number) offsets[{argv[2], number}] = 0;
  Consumer consumer({{"bootstrap.servers", argv[1]}, {"group.id", "discard"}}, offsets);
  Discard discard;
  while (discard.ended.size() < offsets.size()) {
    if (!consumer.Poll(2 * headwater::kMiB, discard)) return 1;
  }
  std::printf("%ld\n", discard.messages);
}
