#pragma once

#include <memory>
#include <stop_token>

#include "client/mysql/login.h"
#include "source/mysql/log_decoder.h"

namespace headwater::mysql {

std::unique_ptr<ChangeStream> OpenStream(const Login& login, StreamPlan plan,
                                         const std::stop_token& stop);

}  // namespace headwater::mysql
