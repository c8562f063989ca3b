// The input is a file of Debezium's JSON.
#include "message_input.h"

void headwater::Decode(std::string_view input) {
  DecodeRules rules{
      .format = {MessageFormat::kDebeziumJson},
      .columns = {.pins = {{"price", Type::Decimal(10, 2)}}, .spelling = {.is_debezium = true}}};
  DecodeFile(input, rules);
  rules.key = {"id"};
  rules.shard_column = "_shard";
  DecodeFile(input, rules);
}
