#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "client/postgres/connection.h"

// Where every failure of libpq or of the server gets its kind and its remedy.
namespace headwater::postgres {

// Whether libpq would take part of the password for a host, port or database, and so quote it in
// its messages. An unescaped "@" or "/" in the password does that.
bool MisplacesPassword(std::string_view url);

// Says nothing of the URL, in which we cannot tell the password from the rest.
Error MalformedUrl();

// `report` is libpq's, in its verbose form.
Error ConnectFailure(std::string_view report, std::string_view user, Protocol protocol);

Error ConnectionLost(std::string_view report);

Error StatementFailure(std::string_view sqlstate, std::string_view message, Protocol protocol);

}  // namespace headwater::postgres
