#include "derive/chain.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "sync/source_spec.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMaxInterval = 1h;
constexpr Duration kMaxLookInterval = 250ms;

// A stopped table spends a tenth of its time on seeing whether its inputs have been mended.
constexpr int kRestPerTry = 9;

std::optional<Timestamp> WatermarkOf(const iceberg::Snapshot& snapshot) {
  const auto found = snapshot.summary.find(kWatermarkKey);
  return found == snapshot.summary.end() ? std::nullopt : ParseTimestamp(found->second);
}

std::string Describe(const Target& target) {
  std::string text;
  for (const Version& input : target.inputs)
    text += std::format("{} {} ", std::to_underlying(input.snapshot->id),
                        Type::Struct(input.table->schema().fields).ToString());
  return text;
}

}  // namespace

Chain::Chain(std::span<const DerivedSpec* const> tables, const DeriveContext& context)
    : context_(context) {
  for (const DerivedSpec* spec : tables)
    members_.emplace_back(*spec, RetryPolicy(context.once ? kPatienceOfOnce : Duration::max()));
}

const Version& Chain::HeadOf(const InputSpec& input) {
  const std::string name = input.name.ToString();
  Version& head = heads_[name];
  if (seen_.contains(name)) return head;
  // A busy input's watermark is in its snapshots, and an idle one's matters while others move. It
  // is read first, since it holds of any later snapshot.
  const bool is_new = !head.table || !head.table->IsNewest();
  const std::optional<Timestamp> watermark =
      input.read_watermark && (is_new ? !head.table : had_moved_) ? input.read_watermark()
                                                                  : std::nullopt;
  if (is_new || !head.table->IsNewest()) {
    std::optional<iceberg::Table> table = iceberg::Table::Load(input.catalog);
    has_moved_ |= table.has_value();
    head = {table ? std::make_shared<const iceberg::Table>(*std::move(table)) : nullptr};
    if (head.table) head.snapshot = head.table->current();
  }
  if (head.snapshot != nullptr)
    head.watermark = std::max({head.watermark, watermark, WatermarkOf(*head.snapshot)});
  seen_.insert(name);
  return head;
}

// Nothing while an input has no snapshot, or two do not stem from the same ones.
std::optional<Target> Chain::Aim(const DerivedSpec& spec) {
  Target target{.inputs = std::vector<Version>(spec.inputs.size()), .time = began_};
  auto order = std::views::iota(size_t{0}, spec.inputs.size()) | std::ranges::to<std::vector>();
  std::ranges::stable_sort(order, std::greater(), [&](size_t at) { return spec.inputs[at].rank; });
  for (const size_t at : order) {
    Version& version = target.inputs[at] = HeadOf(spec.inputs[at]);
    if (version.snapshot == nullptr) return std::nullopt;
    DerivedState::Origin& origin =
        target.origins.try_emplace(spec.inputs[at].name.ToString(), version.snapshot->id)
            .first->second;
    if (origin.snapshot != version.snapshot->id) {
      version.snapshot = version.table->Find(origin.snapshot);
      if (version.snapshot == nullptr) return std::nullopt;
      version.watermark = WatermarkOf(*version.snapshot);
    }
    origin.watermark = version.watermark;
    if (spec.inputs[at].rank == 0) continue;
    const std::optional<DerivedState> state = DerivedState::Read(*version.table, version.snapshot);
    if (!state) continue;
    for (const auto& [name, theirs] : state->origins) {
      if (target.origins.try_emplace(name, theirs.snapshot).first->second.snapshot !=
          theirs.snapshot)
        return std::nullopt;
    }
  }
  return target;
}

void Chain::Turn(Member& member) {
  const std::optional<Target> target = Aim(member.spec);
  if (!target) return;
  if (std::exchange(member.failed_on, Describe(*target)) == member.failed_on && member.trouble &&
      member.trouble->stops)
    return;
  if (!member.table) member.table.emplace(member.spec, context_);
  member.table->Refresh();
  has_pieces_ |= member.table->Advance(*target);
  member.table->KeepUp();
  member.retry.NoteHeadway();
  if (const auto trouble = std::exchange(member.trouble, std::nullopt); trouble && trouble->stops)
    spdlog::info("{}: it goes on", member.spec.name);
}

void Chain::Fail(Member& member, const Error& error, Duration spent) {
  member.table.reset();
  if (error.kind() == ErrorKind::kCancelled) return;
  const std::optional<Duration> pause =
      MayPass(error) ? member.retry.AfterFailure(std::chrono::steady_clock::now()) : std::nullopt;
  const std::string text = error.About(member.spec.name).Describe();
  if (pause) {
    spdlog::log(error.kind() == ErrorKind::kConflict ? spdlog::level::debug : spdlog::level::warn,
                "{}\n       Trying again in {}.", text, FormatDuration(*pause));
  } else if (!member.trouble || member.trouble->error.Describe() != error.Describe() ||
             MayPass(error)) {
    spdlog::error("{}", text);
  }
  member.trouble = {error, !pause};
  member.resume_at = Now() + pause.value_or(kRestPerTry * spent);
}

std::optional<Timestamp> Chain::Step() {
  began_ = Now();
  seen_.clear();
  has_pieces_ = false;
  had_moved_ = std::exchange(has_moved_, false);
  Duration interval = kMaxInterval;
  bool is_settled = true;
  for (Member& member : members_) {
    interval = std::min(interval, member.spec.commit_interval);
    const Timestamp turn_began = Now();
    try {
      const bool has_given_up = context_.once && member.trouble && member.trouble->stops;
      if (!has_given_up && turn_began >= member.resume_at && !context_.stop.stop_requested())
        Turn(member);
    } catch (const std::exception& thrown) {
      Fail(member, Error::From(thrown), Now() - turn_began);
    }
    is_settled &= !member.trouble || member.trouble->stops;
  }
  if (has_pieces_) return began_;
  if (context_.once && is_settled) return std::nullopt;
  return began_ +
         (has_moved_ && !context_.once ? interval : std::min(interval / 4, kMaxLookInterval));
}

std::map<std::string, std::optional<Chain::Trouble>> Chain::Troubles() const {
  std::map<std::string, std::optional<Trouble>> troubles;
  for (const Member& member : members_) troubles[member.spec.name] = member.trouble;
  return troubles;
}

std::vector<std::vector<const DerivedSpec*>> SplitIntoChains(std::span<const DerivedSpec> tables) {
  std::map<std::string, size_t> chain_of;
  for (const DerivedSpec& table : tables) {
    const size_t own = chain_of.size();
    for (const InputSpec& input : table.inputs) {
      const auto found = chain_of.find(input.name.ToString());
      if (found != chain_of.end())
        std::ranges::replace(chain_of | std::views::values, size_t{found->second}, own);
    }
    chain_of[table.name] = own;
  }
  std::map<size_t, std::vector<const DerivedSpec*>> chains;
  for (const DerivedSpec& table : tables) chains[chain_of.at(table.name)].push_back(&table);
  return chains | std::views::values | std::ranges::to<std::vector>();
}

}  // namespace headwater
