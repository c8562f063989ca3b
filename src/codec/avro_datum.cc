#include "codec/avro_datum.h"

#include <algorithm>
#include <format>
#include <utility>

namespace headwater::avro {

Datum Datum::Decode(const Schema& schema, Decoder& in, int64_t& budget) {
  using enum Schema::Kind;
  if (--budget < 0) FailMalformed("it counts more values than it holds");
  Datum datum;
  switch (schema.kind) {
    case kNull:
      break;
    case kBoolean:
      datum.value_ = in.Boolean();
      break;
    case kInt:
    case kLong:
    case kEnum:
      datum.value_ = in.Long();
      break;
    case kFloat:
      datum.value_ = in.Real<float>();
      break;
    case kDouble:
      datum.value_ = in.Real<double>();
      break;
    case kBytes:
    case kString:
      datum.value_ = in.Bytes();
      break;
    case kFixed:
      datum.value_ = in.Fixed(schema.size);
      break;
    case kArray:
    case kMap: {
      auto& items = datum.value_.emplace<std::vector<Datum>>();
      in.Array([&] {
        if (schema.kind == kMap) items.emplace_back().value_ = in.Bytes();
        items.push_back(Decode(*schema.children.front().type, in, budget));
      });
      break;
    }
    case kRecord: {
      datum.record_ = &schema;
      auto& fields = datum.value_.emplace<std::vector<Datum>>();
      fields.reserve(schema.children.size());
      for (const auto& field : schema.children) fields.push_back(Decode(*field.type, in, budget));
      break;
    }
    case kUnion: {
      const int64_t branch = in.Long();
      if (branch < 0 || branch >= std::ssize(schema.children)) {
        FailMalformed("a union has no such branch");
      }
      datum = Decode(*schema.children[branch].type, in, budget);
      break;
    }
  }
  return datum;
}

template <typename T>
const T& Datum::As(std::string_view wanted) const {
  const T* value = std::get_if<T>(&value_);
  if (value == nullptr) FailMalformed(std::format("{} is missing", wanted));
  return *value;
}

bool Datum::Boolean() const { return As<bool>("a boolean"); }
int64_t Datum::Long() const { return As<int64_t>("an integer"); }
double Datum::Double() const { return As<double>("a real number"); }
std::string_view Datum::Bytes() const { return As<std::string_view>("a string"); }

std::span<const Datum> Datum::Items() const {
  if (is_null()) return {};
  if (record_ != nullptr) FailMalformed("an array is missing");
  return As<std::vector<Datum>>("an array");
}

const Datum& Datum::Field(int32_t id) const {
  static const Datum null;
  if (record_ == nullptr) FailMalformed("a record is missing");
  const auto found =
      std::ranges::find(record_->children, std::optional<int64_t>(id), &Schema::Child::id);
  if (found == record_->children.end()) return null;
  return std::get<std::vector<Datum>>(value_)[found - record_->children.begin()];
}

}  // namespace headwater::avro
