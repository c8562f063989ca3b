#include "iceberg/versions.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "iceberg/schema_json.h"

namespace headwater::iceberg {
namespace {

// N, if the text is N in its shortest digits and then `suffix`.
std::optional<int64_t> NumberBefore(std::string_view suffix, std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  if (number < 1 || text != std::format("{}{}", number, suffix)) return std::nullopt;
  return number;
}

Error Conflict(const std::string& message) {
  return {ErrorKind::kConflict, message, "Run only one writer for each table."};
}

Error OutcomeUnknown(const std::string& file, const Error& cause) {
  return {ErrorKind::kCommitUnknown,
          std::format("the commit of {} may not have landed: {}", file, cause.what()),
          cause.remedy()};
}

}  // namespace

Versions::Versions(std::shared_ptr<ObjectStore> store, std::string folder)
    : store_(std::move(store)), folder_(std::move(folder)) {}

std::string Versions::FileOf(int64_t number) const {
  return std::format("{}/v{}.metadata.json", folder_, number);
}

std::optional<Versions::Version> Versions::ReadNewest() const {
  std::optional<Version> newest = ReadNewestFrom(ReadHint());
  if (!newest) newest = ReadNewestFrom(ListNewest());
  return newest;
}

bool Versions::IsNewest(int64_t number) const {
  // The next version may have come and gone.
  return !store_->Get(FileOf(number + 1)) && ReadHint() <= number + 1;
}

void Versions::Publish(const Version* base, const Version& next) const {
  // That the next name is free proves nothing if old versions, or the whole table, were removed.
  if (base != nullptr && store_->Get(FileOf(base->number)) != *base->bytes) {
    throw Conflict(FileOf(base->number) + " was removed or replaced since it was read");
  }
  // Deleting first leaves no gap after a crash, so versions always go in order.
  if (next.number > kKept + 1) store_->Delete(FileOf(next.number - kKept - 1));
  Create(next);
  if (base == nullptr) return;

  // A writer that stalled just above may have taken a name that was used and freed meanwhile.
  try {
    store_->Open(FileOf(base->number));
  } catch (const Error& error) {
    throw OutcomeUnknown(FileOf(next.number), error);
  }
}

void Versions::Create(const Version& next) const {
  const std::string file = FileOf(next.number);
  std::optional<Error> failure;
  try {
    if (store_->CreateIfAbsent(file, *next.bytes)) return;
  } catch (const Error& error) {
    failure = error;
  }

  // Even a refusal may be the answer to a repeat of our own request, so the bytes decide.
  std::optional<std::string> stored;
  try {
    stored = store_->Get(file);
    if (stored == *next.bytes) {
      if (failure) store_->Replace(file, *next.bytes);  // It was visible, but maybe not durable.
      return;
    }
  } catch (const Error& error) {
    throw OutcomeUnknown(file, failure.value_or(error));
  }
  if (failure && !stored) throw OutcomeUnknown(file, *failure);
  throw Conflict(std::format("another writer committed {} first", file));
}

void Versions::AdvanceHint(int64_t number) const {
  const std::optional<int64_t> hint = ReadHint();
  if (hint == number || (hint > number && store_->Get(FileOf(*hint)))) return;
  while (true) {
    store_->Replace(HintFile(), std::to_string(number));
    // Another writer may have overtaken us meanwhile, and then we have just undone its hint.
    const std::optional<Version> later = ReadNewestFrom(number + 1);
    if (!later) return;
    number = later->number;
  }
}

std::string Versions::HintFile() const { return folder_ + "/version-hint.text"; }

std::optional<int64_t> Versions::ReadHint() const {
  return NumberBefore("", store_->Get(HintFile()).value_or(""));
}

std::optional<int64_t> Versions::ListNewest() const {
  std::optional<int64_t> newest;
  for (const std::string& name : store_->List(folder_)) {
    if (!name.starts_with('v')) continue;
    if (NumberBefore(".gz.metadata.json", name.substr(1))) {
      FailUnsupported(std::format("{}/{}: compressed metadata", folder_, name));
    }
    newest = std::max(newest, NumberBefore(".metadata.json", name.substr(1)));
  }
  return newest;
}

std::optional<Versions::Version> Versions::ReadNewestFrom(std::optional<int64_t> number) const {
  std::optional<Version> newest;
  if (!number) return newest;
  while (std::optional<std::string> bytes = store_->Get(FileOf(*number))) {
    newest = Version{(*number)++, std::make_shared<std::string>(*std::move(bytes))};
  }
  return newest;
}

}  // namespace headwater::iceberg
