#include "source/postgres/log_layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace headwater::postgres {
namespace {

std::vector<RelationMessage::Column> Logged(const LogLayout& layout) {
  std::vector<RelationMessage::Column> logged;
  logged.reserve(layout.columns.size());
  for (const LogLayout::Column& column : layout.columns) logged.push_back({column.name});
  return logged;
}

TEST(LogLayout, NumbersTheColumnsOfAMigrationThatSwapsOneForAnother) {
  const LogLayout before{{{1, "id"}, {2, "old"}, {3, "new"}}, {}, 3};
  const LogLayout after{{{1, "id"}, {3, "old"}}, {}, 3};
  EXPECT_EQ(NumberColumns(Logged(before), before, after), (ColumnNumbers{1, 2, 3}));
  EXPECT_EQ(NumberColumns(Logged(after), before, after), (ColumnNumbers{1, 3}));
  EXPECT_FALSE(NumberColumns(Logged(before), after));
}

TEST(LogLayout, PassesOverGeneratedColumnsWhetherOrNotTheyAreLogged) {
  const LogLayout layout{{{1, "id"}, {3, "v"}}, {"twice"}, 3};
  EXPECT_EQ(NumberColumns(Logged(layout), layout), (ColumnNumbers{1, 3}));
  EXPECT_EQ(NumberColumns(Logged({{{1, "id"}, {2, "twice"}, {3, "v"}}}), layout),
            (ColumnNumbers{1, 0, 3}));
}

void ChangeAtRandom(std::mt19937& random, LogLayout& layout) {
  const std::string name(1, static_cast<char>('a' + random() % 6));
  const bool is_free = !std::ranges::contains(layout.columns, name, &LogLayout::Column::name);
  const size_t at = random() % layout.columns.size();
  const unsigned kind = random() % 3;
  if (kind == 0 && is_free) layout.columns.push_back({++layout.last_number, name});
  if (kind == 1 && is_free) layout.columns[at].name = name;
  if (kind == 2 && layout.columns.size() > 1) layout.columns.erase(layout.columns.begin() + at);
}

// Each column that lasts is found in its true place, or is rightly said not to exist yet.
TEST(LogLayout, GivesTheTruthOrNothingForAnyHistory) {
  std::mt19937 random(1);
  int explained = 0;
  constexpr int kHistories = 20'000;
  for (int round = 0; round < kHistories; ++round) {
    std::vector<LogLayout> history = {{{{1, "a"}, {2, "b"}, {3, "c"}}, {}, 3}};
    for (unsigned steps = 1 + random() % 4; steps > 0; --steps)
      ChangeAtRandom(random, history.emplace_back(LogLayout(history.back())));
    const LogLayout& then = history[random() % history.size()];
    const auto numbers = NumberColumns(Logged(then), history.front(), history.back());
    if (!numbers || MayBeMisread(history.front(), history.back())) continue;
    ++explained;
    for (size_t at = 0; at < then.columns.size(); ++at) {
      const auto lasting = [&](int number) { return history.back().Find(number) ? number : 0; };
      ASSERT_EQ(lasting((*numbers)[at]), lasting(then.columns[at].number)) << "round " << round;
    }
  }
  EXPECT_GT(explained, kHistories / 2);
}

}  // namespace
}  // namespace headwater::postgres
