// Usage: mysql_discard URL QUERY. Takes each row from the client library, and prints their count.
#include <cstdint>
#include <iostream>

#include "client/mysql/connection.h"

int main(int count, char** arguments) {
  using namespace headwater::mysql;
  if (count != 3) return 2;
  Connection connection(Login::Parse(arguments[1]), {});
  int64_t rows = 0;
  connection.ForEachRow(arguments[2], [&](const Row&) { ++rows; });
  std::cout << rows << '\n';
}
