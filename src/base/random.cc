#include "base/random.h"

#include <format>
#include <random>

namespace headwater {
namespace {

uint64_t RandomBits() {
  thread_local std::random_device device("/dev/urandom");
  return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace

int64_t RandomId() { return static_cast<int64_t>(RandomBits() >> 1); }

std::string RandomUuid() {
  const uint64_t high = RandomBits();
  const uint64_t low = RandomBits();
  return std::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, 0x8000 | (low >> 50), low & 0xffff'ffff'ffff);
}

}  // namespace headwater
