#include "base/command.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"

namespace headwater {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ShellCommand, TakesItsVariablesAsText) {
  EXPECT_EQ(RunShellCommand(R"(printf %s "$A")", {{"A", "$(echo b); c"}}, 1min, {}),
            "$(echo b); c");
}

TEST(ShellCommand, SaysHowItFailed) {
  for (const auto& [text, cause] : {std::pair{"exit 3", "status 3"}, {"yes", "64 KiB"}}) {
    EXPECT_THAT([&] { RunShellCommand(text, {}, 1min, {}); },
                ThrowsMessage<Error>(HasSubstr(cause)));
  }
  EXPECT_THAT([] { RunShellCommand("sleep 600", {}, 10ms, {}); },
              ThrowsMessage<Error>(HasSubstr("did not end")));
}

}  // namespace
}  // namespace headwater
