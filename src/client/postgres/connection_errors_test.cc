#include "client/postgres/connection_errors.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace headwater::postgres {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(ConnectionErrors, AMalformedUrlIsNotQuoted) {
  for (const char* url :
       {"postgres://u:hunter2%zz@127.0.0.1/d", "postgres://u:a@hunter2@127.0.0.1/d",
        "postgres://u:hunter2/a@127.0.0.1/d", "postgres://u:hunter2@[::1/d",
        "postgres://127.0.0.1:hunter2/d", "mysql://u:hunter2@127.0.0.1/d", "password=a hunter2"}) {
    try {
      const Connection connection({url}, {});
      ADD_FAILURE() << url;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kConfig) << url;
      EXPECT_THAT(error.Describe(), Not(HasSubstr("hunter2")));
    }
  }
}

TEST(ConnectionErrors, AnAtSignMayStandInAParameter) {
  EXPECT_FALSE(MisplacesPassword("postgres://u:p@127.0.0.1/d?application_name=a@b"));
  EXPECT_FALSE(MisplacesPassword("postgres://127.0.0.1/d?user=a@b"));
  EXPECT_FALSE(MisplacesPassword("user=a@b password=c@d"));
}

TEST(ConnectionErrors, TheLastRefusalDecides) {
  const Error error = ConnectFailure(
      "connection to server failed: FATAL:  57P03: starting up\nLOCATION:  Start, a.c:1\n"
      "connection to server failed: FATAL:  28P01: wrong password\nLOCATION:  auth, b.c:2\n",
      "app", Protocol::kSql);
  EXPECT_EQ(error.kind(), ErrorKind::kConfig);
  EXPECT_STREQ(error.what(), "cannot connect: wrong password");
}

TEST(ConnectionErrors, WhatMayPassIsTransient) {
  for (const char* state : {"57P01", "53300", "55006", "55P03", "40P01", "08006"}) {
    EXPECT_EQ(StatementFailure(state, "", Protocol::kSql).kind(), ErrorKind::kTransient) << state;
  }
  EXPECT_EQ(StatementFailure("42501", "", Protocol::kSql).kind(), ErrorKind::kConfig);
  EXPECT_EQ(StatementFailure("42P01", "", Protocol::kSql).kind(), ErrorKind::kInput);
}

TEST(ConnectionErrors, ARejectedValueIsNotQuoted) {
  EXPECT_THAT(StatementFailure("22P02", R"(invalid input: "private")", Protocol::kSql).Describe(),
              Not(HasSubstr("private")));
}

}  // namespace
}  // namespace headwater::postgres
