#pragma once

#include <string>
#include <string_view>

#include "model/change_batch.h"
#include "model/schema.h"

namespace headwater {

// Turns a source's changes into those that may be stored: it filters rows, then drops, masks and
// casts columns. The copy and the stream pass through the same one. One thread uses it.
class Shaper {
 public:
  virtual ~Shaper() = default;

  // Of the batches that Apply returns.
  virtual const Schema& schema() const = 0;

  // Changes when the same source cells would be shaped differently, and not when columns come and
  // go. It gives away no secret and no literal of the config.
  virtual std::string Fingerprint() const = 0;

  // Keeps the number and order of the changes. A row that the filter rejects becomes a delete, and
  // one that it cannot judge for an absent cell becomes kReread. If the key is masked,
  // `source_keys` come out encrypted. Throws an input error.
  virtual ChangeBatch Apply(ChangeBatch changes) = 0;

  // The source's own form of a value that Apply left in `source_keys`.
  virtual std::string RevealSourceKey(std::string_view stored) const = 0;

  // The reverse, for other bytes of the source's that hold keys.
  virtual std::string ConcealSourceKey(std::string source_key) const = 0;
};

}  // namespace headwater
