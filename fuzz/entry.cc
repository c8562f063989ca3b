#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    headwater::Decode({reinterpret_cast<const char*>(data), size});
  } catch (const headwater::Error& error) {
    if (error.kind() != headwater::ErrorKind::kInput) throw;
  }
  return 0;
}
