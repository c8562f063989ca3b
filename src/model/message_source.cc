#include "model/message_source.h"

#include <xxhash.h>

#include "model/columns.h"

namespace headwater {

TakenFile TakenFile::Of(std::string_view location, int64_t bytes) {
  const XXH128_hash_t hash = XXH3_128bits(location.data(), location.size());
  return {{hash.high64, hash.low64}, bytes};
}

int64_t Portion::bytes() const {
  const int64_t own = sizeof *this + origin.size();
  if (!store) return own;
  return own + store->bytes.size() + store->list.size() * sizeof(Message) +
         (store->rows ? BytesOf(*store->rows) : 0);
}

int64_t Parcel::bytes() const {
  int64_t bytes = 0;
  for (const Portion& portion : portions) bytes += portion.bytes();
  return bytes;
}

}  // namespace headwater
