#pragma once

#include <memory>

#include "store/file_cache.h"
#include "store/object_store.h"

namespace headwater {

// `remote`, with local copies of a table's immutable files: those written through it, and those
// that have been read so often in pieces that downloading them whole costs no more. Listing a
// folder drops the copies of objects that are gone from it.
std::shared_ptr<ObjectStore> WithCache(std::shared_ptr<ObjectStore> remote,
                                       std::shared_ptr<FileCache> cache);

}  // namespace headwater
