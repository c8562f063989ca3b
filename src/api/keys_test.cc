#include "api/keys.h"

#include <arrow/api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/arrow_status.h"
#include "base/error.h"

namespace headwater::api {
namespace {

std::string Parsed(const std::string& type, const std::string& text) {
  try {
    const auto keys = ParseKeys({.fields = {{"k", Type::Parse(type)}}, .key = {0}}, {{text}});
    return Ok(keys->column(0)->GetScalar(0))->ToString();
  } catch (const Error& error) {
    return error.kind() == ErrorKind::kConfig ? "refused" : error.what();
  }
}

TEST(Keys, AreReadByTheirType) {
  EXPECT_EQ(Parsed("long", "-9007199254740993"), "-9007199254740993");
  EXPECT_EQ(Parsed("decimal(4, 2)", "-01.500"), "-1.50");
  EXPECT_EQ(Parsed("decimal(2, 2)", "0"), "0.00");
  EXPECT_EQ(Parsed("uuid", "30313233-3435-3637-3839-6A6b63646566"), "0123456789jkcdef");
  EXPECT_EQ(Parsed("binary", "\\x6162"), "ab");
  EXPECT_EQ(Parsed("date", "2026-01-31"), "2026-01-31");
  EXPECT_EQ(Parsed("time", "08:30:00.25"), "08:30:00.250000");
  EXPECT_EQ(Parsed("timestamptz", "2026-01-31 09:30:00+01"), "2026-01-31 08:30:00.000000Z");
  EXPECT_EQ(Parsed("string", ""), "");
}

TEST(Keys, AreNeverRounded) {
  for (const auto& [type, text] :
       std::vector<std::pair<std::string, std::string>>{{"int", "1.5"},
                                                        {"int", "2147483648"},
                                                        {"int", ""},
                                                        {"decimal(4, 2)", "1.005"},
                                                        {"decimal(4, 2)", "100"},
                                                        {"decimal(4, 2)", "."},
                                                        {"uuid", "3031"},
                                                        {"binary", "\\x6"},
                                                        {"date", "2026-02-30"}}) {
    EXPECT_EQ(Parsed(type, text), "refused") << type << " " << text;
  }
}

TEST(Keys, FollowOneAnotherInKeyOrder) {
  const Schema schema{.fields = {{"a", Type::Parse("int")}, {"b", Type::Parse("string")}},
                      .key = {1, 0}};
  const auto keys = ParseKeys(schema, std::vector<std::string>{"x", "1", "y", "2"});
  EXPECT_EQ(keys->num_rows(), 2);
  EXPECT_EQ(Ok(keys->column(0)->GetScalar(1))->ToString(), "y");
  EXPECT_THAT([&] { ParseKeys(schema, std::vector<std::string>{"x"}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("2 columns (b, a)")));
}

}  // namespace
}  // namespace headwater::api
