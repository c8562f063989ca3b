#include "base/arrow_status.h"

#include <arrow/util/io_util.h>

#include <new>
#include <stdexcept>

#include "base/error.h"

namespace headwater {

void ThrowStatus(const arrow::Status& status) {
  if (const int code = arrow::internal::ErrnoFromStatus(status); code != 0) {
    throw Error::FromErrno(status.message(), code);
  }
  if (status.IsOutOfMemory()) throw Error::From(std::bad_alloc());
  if (status.IsIOError()) throw Error(ErrorKind::kTransient, status.message());
  throw Error::From(std::logic_error(status.ToString()));
}

}  // namespace headwater
