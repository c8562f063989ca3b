#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace headwater::iceberg {

// The input error for a metadata file, manifest list or manifest that cannot be made sense of.
inline Error DamagedMetadata(const std::string& location, std::string_view cause) {
  return {ErrorKind::kInput, location + " is damaged: " + std::string(cause),
          "Restore the file, or remove the table's folder to copy the table afresh."};
}

// Names the file in an error from parsing it. An input error that has no remedy means damage.
inline Error AboutMetadata(const std::string& location, const Error& error) {
  const bool damage = error.kind() == ErrorKind::kInput && error.remedy().empty();
  return damage ? DamagedMetadata(location, error.what()) : error.About(location);
}

}  // namespace headwater::iceberg
