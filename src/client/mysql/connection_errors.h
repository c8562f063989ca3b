#pragma once

#include <string_view>

#include "base/error.h"
#include "client/mysql/login.h"

// Turns what the server or its client library reports into an error with a remedy.
namespace headwater::mysql {

Error ConnectFailure(unsigned code, std::string_view report, const Login& login);
Error CommandFailure(unsigned code, std::string_view report, const Login& login);

}  // namespace headwater::mysql
