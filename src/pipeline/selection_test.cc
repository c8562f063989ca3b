#include "pipeline/selection.h"

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "base/arrow_status.h"

namespace headwater {
namespace {

using enum Op;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::ThrowsMessage;

const std::string kMaskKey = "0123456789abcdef";

TableDescription Users() {
  return {.schema = {.fields = {{"email", {.kind = TypeKind::kString}},
                                {"id", {.kind = TypeKind::kInt}, true},
                                {"Tier", {.kind = TypeKind::kString}}},
                     .key = {1}},
          .all_columns = {"email", "id", "Tier", "generated"}};
}

std::unique_ptr<Shaper> Shape(Selection selection, const TableDescription& source = Users()) {
  return MakeShaper({.selection = std::move(selection)}, source);
}

std::shared_ptr<arrow::RecordBatch> Rows(const Schema& schema, std::string_view json) {
  return Ok(arrow::RecordBatch::FromStructArray(
      Ok(arrow::json::ArrayFromJSONString(arrow::struct_(ToArrow(schema)->fields()), json))));
}

ChangeBatch Upserts(std::string_view json) {
  return ChangeBatch::Upserts(Rows(Users().schema, json));
}

std::shared_ptr<arrow::BinaryArray> SourceKeys(std::string_view json) {
  return std::static_pointer_cast<arrow::BinaryArray>(
      Ok(arrow::json::ArrayFromJSONString(arrow::binary(), json)));
}

void ExpectRows(const Shaper& shaper, const ChangeBatch& changes, std::string_view json) {
  Ok(changes.rows->ValidateFull());
  EXPECT_TRUE(changes.rows->Equals(*Rows(shaper.schema(), json))) << changes.rows->ToString();
}

TEST(Selection, WithoutOneTheBatchPassesUntouched) {
  const ChangeBatch changes = Upserts(R"([["a", 1, "b"]])");
  EXPECT_EQ(Shape({})->Apply(changes).rows, changes.rows);
  EXPECT_FALSE(MakeRequest({}).wants);
}

TEST(Selection, AsksForKeptColumnsAndThoseThatWhereReads) {
  const TableRequest request = MakeRequest(
      {.selection = {.include = {{"a", "b", "c"}},
                     .exclude = {"b", "Tier"},
                     .where = "tier = 'x'",
                     .columns = {{"a", Type::Parse("string")}, {"c", Type::Parse("long")}}}});
  EXPECT_TRUE(request.wants("a") && request.wants("Tier"));
  EXPECT_FALSE(request.wants("b") || request.wants("d"));
  EXPECT_THAT(request.as_text, ElementsAre("a"));
}

TEST(Selection, IncludeKeepsTheKeyAndRenumbersColumns) {
  const auto shaper = Shape({.include = {{"Tier"}}});
  EXPECT_THAT(shaper->schema().key, ElementsAre(0));
  ChangeBatch changes = Upserts(R"([[null, 1, "x"], ["b", 2, null]])");
  changes.absent = {{0, {0}}, {2, {1}}};
  changes.source_keys = SourceKeys(R"(["k1", "k2"])");
  changes = shaper->Apply(changes);
  ExpectRows(*shaper, changes, R"([[1, "x"], [2, null]])");
  EXPECT_THAT(changes.absent, ElementsAre(Pair(1, ElementsAre(1))));
  EXPECT_TRUE(changes.source_keys->Equals(SourceKeys(R"([null, "k2"])")));
}

TEST(Selection, WhereDeletesWhatItRejectsAndRereadsWhatItCannotJudge) {
  const auto shaper = Shape({.exclude = {"Tier"}, .where = "tier::int > 1"});
  ChangeBatch changes{.rows = Rows(Users().schema, R"([
      ["kept", 1, "2"], ["hidden", 2, "1"], [null, 3, null], ["hidden", 4, null],
      ["hidden", 5, "not judged"], [null, 6, "2"], [null, null, null]])"),
                      .ops = {kUpsert, kUpsert, kUpsert, kUpsert, kDelete, kRekey, kTruncate},
                      .absent = {{0, {2, 5}}, {2, {3}}},
                      .source_keys = SourceKeys(R"([null, null, "k3", "k4", null, "k6", null])")};
  changes = shaper->Apply(changes);
  EXPECT_THAT(changes.ops,
              ElementsAre(kUpsert, kDelete, kDelete, kReread, kDelete, kRekey, kTruncate));
  ExpectRows(
      *shaper, changes,
      R"([["kept", 1], [null, 2], [null, 3], [null, 4], [null, 5], [null, 6], [null, null]])");
  EXPECT_EQ(changes.rows->column_data(0)->buffers[2]->ToString(), "kept");
  EXPECT_THAT(changes.absent, ElementsAre(Pair(0, ElementsAre(5))));
  EXPECT_TRUE(changes.source_keys->Equals(SourceKeys(R"([null,null,null,"k4",null,"k6",null])")));
}

TEST(Selection, AWhereWithoutColumnsCanRejectEverything) {
  ChangeBatch changes = Upserts(R"([[null, 1, "x"], [null, 2, null]])");
  changes.ops[1] = kDelete;
  changes.absent = {{0, {0}}};
  changes.source_keys = SourceKeys(R"(["k1", null])");
  changes = Shape({.where = "false"})->Apply(changes);
  EXPECT_THAT(changes.ops, ElementsAre(kDelete, kDelete));
  EXPECT_THAT(changes.absent, IsEmpty());
  EXPECT_EQ(changes.source_keys, nullptr);
}

TEST(Selection, MasksValuesAndEncryptsTheSourceKeysOfAMaskedKey) {
  Selection selection{
      .mask = {{"email", Mask::kHmac}, {"id", Mask::kHmac}, {"Tier", Mask::kRedact}},
      .mask_key = kMaskKey};
  const auto shaper = Shape(selection);
  ChangeBatch changes = Upserts(R"([["a@b.c", 42, null], [null, 42, "gold"]])");
  changes.absent = {{0, {1}}};
  changes.source_keys = SourceKeys(R"([null, "plain key\u0000"])");
  changes = shaper->Apply(changes);
  ExpectRows(*shaper, changes, R"([
      ["c8b9adc27ca0fc812e2cca09aab792e34c9d8d2fce3408abb47cb633bbb5e77f",
       "8d24a2a526d5f556469db8b6280e3a7b877a41155ca536be3a1f2a9d2be0eacd", null],
      [null, "8d24a2a526d5f556469db8b6280e3a7b877a41155ca536be3a1f2a9d2be0eacd", "[redacted]"]])");
  EXPECT_THAT(changes.absent, ElementsAre(Pair(0, ElementsAre(1))));

  const std::string stored = changes.source_keys->GetString(1);
  EXPECT_THAT(stored, Not(HasSubstr("plain")));
  EXPECT_EQ(Shape(selection)->RevealSourceKey(stored), std::string("plain key") + '\0');
  EXPECT_THROW(shaper->RevealSourceKey(stored.substr(0, 20)), Error);
  selection.mask_key += "!";
  EXPECT_THROW(Shape(selection)->RevealSourceKey(stored), Error);
}

TEST(Selection, ConvertsOnlyTheRowsThatAreKept) {
  const auto shaper = Shape({.where = "id < 2", .columns = {{"Tier", Type::Decimal(3, 1)}}});
  ExpectRows(*shaper, shaper->Apply(Upserts(R"([["a", 1, "1"], ["b", 2, "secret"]])")),
             R"([["a", 1, "1.0"], [null, 2, null]])");
  EXPECT_THAT([&] { shaper->Apply(Upserts(R"([["a", 1, "secret"]])")); },
              ThrowsMessage<Error>(AllOf(HasSubstr("\"Tier\""), Not(HasSubstr("secret")))));
}

TEST(Selection, RefusesWhatDoesNotFitTheTable) {
  const Type string = Type::Parse("string");
  const std::vector<std::pair<Selection, std::string>> cases = {
      {{.include = {{"emial"}}}, "Did you mean \"email\"?"},
      {{.exclude = {"tier"}}, "Did you mean \"Tier\"?"},
      {{.mask = {{"e_mail", Mask::kRedact}}}, "Did you mean \"email\"?"},
      {{.columns = {{"idd", string}}}, "Did you mean \"id\"?"},
      {{.where = "teir = 'x'"}, "Did you mean \"Tier\"?"},
      {{.where = "generated > 1"}, "cannot be followed"},
      {{.where = "email = ‘x’"}, "curly quotes"},
      {{.where = "email::date > current_date"}, "another answer"},
      {{.where = "tier > '5'", .columns = {{"Tier", string}}}, "read as text"},
      {{.exclude = {"id"}}, "part of the key"},
      {{.mask = {{"id", Mask::kRedact}}}, "part of the key"},
      {{.mask = {{"email", Mask::kRedact}}, .columns = {{"email", Type::Parse("int")}}}, "masked"},
      {{.columns = {{"id", Type::Parse("date")}}}, "from int into date"}};
  for (const auto& [selection, cause] : cases) {
    EXPECT_THAT(
        [&] { Shape(selection); },
        ::testing::Throws<Error>(AllOf(::testing::Property(&Error::kind, ErrorKind::kConfig),
                                       Property(&Error::Describe, HasSubstr(cause)))))
        << cause;
  }
  EXPECT_NO_THROW(Shape({.where = "tier::int > 5", .columns = {{"Tier", string}}}));
}

TEST(Selection, OurOwnColumnsNameMustBeExcluded) {
  TableDescription source = Users();
  source.schema.fields[0].name = source.all_columns[0] = "_written_at";
  EXPECT_THAT([&] { Shape({}, source); }, ThrowsMessage<Error>(HasSubstr("_written_at")));
  EXPECT_EQ(Shape({.exclude = {"_written_at"}}, source)->schema().fields.size(), 2);
}

TEST(Selection, TheFingerprintFollowsWhatBecomesOfCells) {
  const std::vector<Selection> selections = {
      {},
      {.mask = {{"email", Mask::kRedact}}},
      {.mask = {{"email", Mask::kHmac}}, .mask_key = kMaskKey},
      {.mask = {{"email", Mask::kHmac}}, .mask_key = kMaskKey + "!"},
      {.where = "id > 1"},
      {.where = "id > 2"},
      {.columns = {{"id", Type::Parse("long")}}}};
  std::set<std::string> fingerprints;
  for (const Selection& selection : selections)
    fingerprints.insert(Shape(selection)->Fingerprint());
  EXPECT_EQ(fingerprints.size(), selections.size());
  EXPECT_EQ(Shape({.include = {{"Tier"}}})->Fingerprint(), Shape({})->Fingerprint());
}

}  // namespace
}  // namespace headwater
