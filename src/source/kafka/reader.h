#pragma once

#include <memory>
#include <vector>

#include "source/kafka/subscriber.h"

namespace headwater::kafka {

// The earliest offset of each of the survey's partitions.
std::map<Partition, int64_t> FindEarliest(Admin& admin, const Survey& survey);

// One consumer for several tables, which have been placed by `survey`. It reads each partition from
// the lowest of their offsets. `admin` and `surveyor` must outlive it.
std::unique_ptr<MessageReader> OpenReader(Settings settings, Admin& admin, Surveyor& surveyor,
                                          std::shared_ptr<const Survey> survey,
                                          std::vector<Subscriber> subscribers, bool once);

}  // namespace headwater::kafka
