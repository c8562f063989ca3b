#include "iceberg/table.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <format>
#include <functional>
#include <random>

#include "base/error.h"
#include "base/temporary_folder.h"
#include "iceberg/avro_fields.h"
#include "iceberg/manifest.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Ne;
using testing::Property;

auto FailsWith(ErrorKind kind, const std::string& text) {
  return testing::Throws<Error>(AllOf(Property(&Error::kind, kind),
                                      Property(&Error::what, HasSubstr(text)),
                                      Property(&Error::remedy, Ne(""))));
}

void FailAsAFullDisk() { throw Error::FromErrno("cannot write", ENOSPC); }

// The local store, with a hook at each step of a commit. A hook runs once.
class HookedStore final : public ObjectStore {
 public:
  std::optional<std::string> Get(const std::string& location) override {
    if (location.ends_with(".avro")) ++avro_reads;
    return local_->Get(location);
  }
  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) override {
    return local_->Open(location);
  }
  void Put(const std::string& location, std::string_view bytes) override {
    local_->Put(location, bytes);
  }
  bool CreateIfAbsent(const std::string& location, std::string_view bytes) override {
    Run(before_create);
    if (repeat_creates) local_->CreateIfAbsent(location, bytes);
    const bool created = local_->CreateIfAbsent(location, bytes);
    Run(after_create);
    return created;
  }
  void Replace(const std::string& location, std::string_view bytes) override {
    Run(before_replace);
    local_->Replace(location, bytes);
  }
  void Delete(const std::string& location) override { local_->Delete(location); }
  std::vector<std::string> List(const std::string& folder) override { return local_->List(folder); }

  std::function<void()> before_create;
  std::function<void()> after_create;
  std::function<void()> before_replace;
  bool repeat_creates = false;
  int avro_reads = 0;

 private:
  static void Run(std::function<void()>& hook) {
    if (hook) std::exchange(hook, nullptr)();
  }

  std::shared_ptr<ObjectStore> local_ = OpenLocalStore();
};

DataFile File(const std::string& path, int32_t part = 0, Content content = Content::kData) {
  return {.content = content,
          .path = path,
          .partition = {ToBytes(part)},
          .record_count = 10,
          .size_bytes = 100};
}

class IcebergTableTest : public testing::Test {
 protected:
  Table Load() { return Table::Load(InFolder(store_, location_)).value(); }
  std::string Path(const std::string& name) const { return location_ + "/metadata/" + name; }
  std::string VersionPath(int n) const { return Path(std::format("v{}.metadata.json", n)); }
  Json Document(int version) { return Json::parse(store_->Get(VersionPath(version)).value()); }
  std::optional<std::string> Hint() { return store_->Get(Path("version-hint.text")); }
  std::vector<Manifest> Manifests() { return ReadManifestList(*store_, *table_.current()); }

  // Of the current snapshot, as a new reader finds it.
  std::set<std::string> LivePaths() {
    const Table table = Load();
    std::set<std::string> paths;
    for (const DataFile& file : table.Files(*table.current())) paths.insert(file.path);
    return paths;
  }

  TemporaryFolder folder_;
  std::shared_ptr<HookedStore> store_ = std::make_shared<HookedStore>();
  std::string location_ = LocalLocation(folder_.path() / "my tablé");
  Schema schema_ = AssignFieldIds({.fields = {{"tags", Type::Parse("list<string>")},
                                              {"part", Type::Parse("int"), true},
                                              {"id", Type::Parse("long"), true}},
                                   .key = {2, 1}});
  PartitionSpec spec_ = ParsePartitionSpec(std::vector{"part"s}, schema_);
  Table table_ = Table::Create(InFolder(store_, location_), {schema_, spec_, {{"owner", "me"}}});
};

TEST_F(IcebergTableTest, LoadsWhatWasCreated) {
  const Table loaded = Load();
  EXPECT_EQ(loaded.schema(), schema_);
  EXPECT_EQ(loaded.spec(), spec_);
  EXPECT_EQ(loaded.uuid(), table_.uuid());
  EXPECT_EQ(loaded.current(), nullptr);
  EXPECT_EQ(loaded.properties(), (Properties{{"owner", "me"},
                                             {"headwater.format-version", "1"},
                                             {"headwater.key-field-ids", "3,2"}}));
  EXPECT_EQ(Document(1)["schemas"][0]["identifier-field-ids"], Json({3, 2}));
  EXPECT_EQ(Document(1)["last-column-id"], 4);
  EXPECT_EQ(Hint(), "1");
  EXPECT_FALSE(Table::Load(InFolder(store_, location_ + "2")));
  EXPECT_THAT([&] { Table::Create(InFolder(store_, location_), {schema_, {}}); },
              FailsWith(ErrorKind::kConflict, location_));
}

TEST_F(IcebergTableTest, KeepsAKeyThatCannotBeAnIdentifier) {
  const Schema schema =
      AssignFieldIds({.fields = {{"x", Type::Parse("double"), true}}, .key = {0}});
  location_ += "2";
  Table::Create(InFolder(store_, location_), {schema, {}});
  EXPECT_EQ(Load().schema(), schema);
  EXPECT_FALSE(Document(1)["schemas"][0].contains("identifier-field-ids"));
}

TEST_F(IcebergTableTest, FilesComeBackWithEveryKindOfPartitionValue) {
  Schema schema;
  std::vector<std::string> terms;
  for (const char* type : {"boolean", "date", "time", "decimal(38, 2)", "string", "binary"}) {
    schema.fields.push_back({"1 é "s + type, Type::Parse(type)});
    terms.push_back(schema.fields.back().name);
  }
  schema = AssignFieldIds(schema);
  DataFile file{.path = "a",
                .partition = {"\1", ToBytes(-5), ToBytes(int64_t{7}), EncodeDecimal(-129), "ä", ""},
                .metrics = {{FieldId{1}, {1, 2, 3, 4, "", "\0"s}}, {FieldId{2}, {.nulls = 0}}},
                .split_offsets = {4, 1'000'000'000'000}};
  DataFile nulls{.path = "b", .partition = Partition(terms.size())};
  location_ += "2";
  Table::Create(InFolder(store_, location_), {schema, ParsePartitionSpec(terms, schema)})
      .Commit({.added = {file, nulls}});
  const Table table = Load();
  file.sequence_number = nulls.sequence_number = 1;
  EXPECT_THAT(table.Files(*table.current()), ElementsAre(file, nulls));
  EXPECT_EQ(AvroName("1 é_x"), "_1_x20_xE9_x");
}

TEST_F(IcebergTableTest, SummariesNameTheOperationAndCountFiles) {
  const auto commit = [this](const SnapshotUpdate& update) {
    table_.Commit(update);
    return Load().current()->summary;
  };
  EXPECT_THAT(commit({.summary = {{"position", "7"}}}),
              IsSupersetOf(Properties{
                  {"operation", "append"}, {"position", "7"}, {"total-equality-deletes", "0"}}));
  EXPECT_EQ(commit({.added = {File("a")}}).at("operation"), "append");
  EXPECT_EQ(commit({.added = {File("d", 0, Content::kPositionDeletes)}}).at("operation"), "delete");
  EXPECT_EQ(commit({.added = {File("b"), File("c")}, .removed = {"a"}}),
            (Properties{{"operation", "overwrite"},
                        {"added-data-files", "2"},
                        {"added-records", "20"},
                        {"added-files-size", "200"},
                        {"deleted-data-files", "1"},
                        {"deleted-records", "10"},
                        {"removed-files-size", "100"},
                        {"total-data-files", "2"},
                        {"total-delete-files", "1"},
                        {"total-records", "20"},
                        {"total-files-size", "300"},
                        {"total-position-deletes", "10"},
                        {"total-equality-deletes", "0"}}));
  EXPECT_EQ(commit({.removed = {"b", "d"}}).at("operation"), "delete");
}

TEST_F(IcebergTableTest, RemovingKeepsSequenceNumbersAndThenDropsTheManifest) {
  table_.Commit({.added = {File("a", -1), File("b", 256), File("c", 3)}});
  const SnapshotId first = table_.current()->id;
  table_.Commit({.removed = {"a"}});
  table_.Commit({.removed = {"c"}});
  const Manifest manifest = Manifests().at(0);
  EXPECT_EQ(manifest.sequence_number, 3);
  EXPECT_EQ(manifest.min_sequence_number, 1);
  EXPECT_EQ(manifest.deleted.files, 1);
  EXPECT_EQ(manifest.partitions->at(0).lower, ToBytes(3));
  EXPECT_EQ(manifest.partitions->at(0).upper, ToBytes(256));
  const ManifestEntry kept = ReadLiveEntries(*store_, {schema_, spec_}, manifest).at(0);
  EXPECT_EQ(kept.snapshot, first);
  EXPECT_EQ(kept.file.sequence_number, 1);
  EXPECT_EQ(kept.file_sequence_number, 1);

  table_.Commit({.removed = {"b"}});
  EXPECT_EQ(Manifests().size(), 1);
  table_.Commit({});
  EXPECT_EQ(Manifests().size(), 0);
  EXPECT_EQ(table_.Files(*table_.Find(first)).size(), 3);
}

TEST_F(IcebergTableTest, ReadsOnlyTheManifestsThatItRewrites) {
  for (const char* path : {"a", "b", "c", "d"}) table_.Commit({.added = {File(path)}});
  EXPECT_EQ(store_->avro_reads, 0);
  table_.Commit({.removed = {"a"}});
  EXPECT_EQ(store_->avro_reads, 1);

  table_ = Load();
  table_.Commit({.removed = {"b"}});
  store_->avro_reads = 0;
  table_.Commit({.removed = {"c"}});
  EXPECT_EQ(store_->avro_reads, 1);
}

TEST_F(IcebergTableTest, RandomCommitsMatchAModel) {
  std::mt19937 random(1);
  std::set<std::string> live;
  for (int commit = 0; commit < 105; ++commit) {
    SnapshotUpdate update{.tag = "ours"};
    for (const std::string& path : live) {
      if (random() % 16 == 0) update.removed.insert(path);
    }
    for (const std::string& path : update.removed) live.erase(path);
    while (random() % 2 == 0) {
      const Content content = random() % 3 == 0 ? Content::kPositionDeletes : Content::kData;
      update.added.push_back(File(std::to_string(random()), commit, content));
      live.insert(update.added.back().path);
    }
    if (random() % 10 == 0) table_ = Load();
    table_.Commit(update);
    ASSERT_EQ(LivePaths(), live);
    ASSERT_EQ(table_.current()->summary.at("total-files-size"), std::to_string(100 * live.size()));
    ASSERT_EQ(table_.FindTag("ours"), table_.current());
  }
  const Json document = Document(106);
  EXPECT_EQ(document["snapshot-log"].size(), 105);
  EXPECT_EQ(document["metadata-log"].size(), 100);
  EXPECT_EQ(document["metadata-log"].back()["metadata-file"], VersionPath(105));
}

TEST_F(IcebergTableTest, KeepsWhatAnotherEngineAdded) {
  table_.Commit({.added = {File("a")}, .tag = "ours"});
  const SnapshotId first = table_.current()->id;
  const int64_t future_ms = 99'000'000'000'000;
  Json theirs = Document(2);
  theirs["statistics"] = {1, 2};
  theirs["last-updated-ms"] = future_ms;
  theirs["snapshots"][0]["extra"] = "kept";
  theirs["snapshots"][0]["summary"].erase("total-records");
  theirs["refs"]["main"]["min-snapshots-to-keep"] = 5;
  theirs["refs"]["audit"] = {{"type", "branch"}, {"snapshot-id", first}};
  store_->Put(VersionPath(3), theirs.dump());

  table_ = Load();
  table_.Commit({.added = {File("b")}});
  const Json ours = Document(4);
  EXPECT_EQ(ours["statistics"], theirs["statistics"]);
  EXPECT_EQ(ours["snapshots"][0], theirs["snapshots"][0]);
  EXPECT_EQ(ours["refs"]["audit"], theirs["refs"]["audit"]);
  EXPECT_EQ(ours["refs"]["main"]["min-snapshots-to-keep"], 5);
  EXPECT_GT(ours["snapshots"][1]["timestamp-ms"], future_ms);
  EXPECT_EQ(table_.current()->parent, first);
  EXPECT_EQ(table_.current()->summary.at("total-records"), "20");
  EXPECT_EQ(table_.FindTag("ours")->id, first);
  EXPECT_EQ(table_.refs().at("audit"), first);
}

TEST_F(IcebergTableTest, FencesAStaleWriter) {
  store_->before_create = [this] { Load().Commit({.added = {File("theirs")}}); };
  EXPECT_THAT([&] { table_.Commit({.added = {File("ours")}}); },
              FailsWith(ErrorKind::kConflict, "v2.metadata.json"));
  EXPECT_THAT(LivePaths(), ElementsAre("theirs"));
}

TEST_F(IcebergTableTest, KeepsOnlyTheVersionsInItsLogAndFencesAWriterFromBeforeThem) {
  store_->before_create = [this] {
    Table other = Load();
    for (int commit = 0; commit < 103; ++commit) other.Commit({});
    EXPECT_EQ(Document(104)["metadata-log"][0]["metadata-file"], VersionPath(4));
    EXPECT_TRUE(store_->Get(VersionPath(4)));
    EXPECT_FALSE(store_->Get(VersionPath(3)));
  };
  EXPECT_THROW(table_.Commit({.added = {File("stale")}}), Error);
  EXPECT_EQ(Hint(), "104");
  EXPECT_THAT(LivePaths(), ElementsAre());
}

TEST_F(IcebergTableTest, FencesAWriterWhoseTableWasMadeAfresh) {
  std::filesystem::remove_all(folder_.path());
  Table::Create(InFolder(store_, location_), {schema_, spec_});
  EXPECT_THAT([&] { table_.Commit({}); }, FailsWith(ErrorKind::kConflict, "v1.metadata.json"));
  EXPECT_EQ(Load().current(), nullptr);
}

TEST_F(IcebergTableTest, ACommitThatLandedSucceedsWhateverTheReply) {
  store_->after_create = FailAsAFullDisk;
  table_.Commit({.added = {File("a")}});
  store_->repeat_creates = true;
  table_.Commit({.added = {File("b")}});
  EXPECT_THAT(LivePaths(), ElementsAre("a", "b"));
  EXPECT_EQ(Hint(), "3");
}

TEST_F(IcebergTableTest, ACommitThatIsAbsentOrNotSurelyDurableIsUnknown) {
  const auto unknown = FailsWith(ErrorKind::kCommitUnknown, "No space left");
  store_->before_create = FailAsAFullDisk;
  EXPECT_THAT([&] { Load().Commit({}); }, unknown);
  EXPECT_EQ(Load().current(), nullptr);
  store_->after_create = FailAsAFullDisk;
  store_->before_replace = FailAsAFullDisk;
  EXPECT_THAT([&] { Load().Commit({}); }, unknown);
  EXPECT_NE(Load().current(), nullptr);
}

TEST_F(IcebergTableTest, LoadsTheNewestVersionWhateverTheHint) {
  store_->before_replace = FailAsAFullDisk;
  EXPECT_THAT([&] { table_.Commit({.added = {File("a")}}); },
              FailsWith(ErrorKind::kCommitUnknown, "No space left"));
  for (const char* hint : {"1", "", "two", "-1", "77", "99999999999999999999"}) {
    store_->Replace(Path("version-hint.text"), hint);
    EXPECT_THAT(LivePaths(), ElementsAre("a")) << hint;
    EXPECT_EQ(Hint(), hint);
    Load().RepairHint();
    EXPECT_EQ(Hint(), "2");
  }
  store_->Delete(Path("version-hint.text"));
  store_->Delete(VersionPath(1));
  EXPECT_THAT(LivePaths(), ElementsAre("a"));
}

TEST_F(IcebergTableTest, ASlowWriterLeavesTheHintAtTheNewestVersion) {
  store_->after_create = [this] { Load().Commit({}); };
  Load().Commit({});
  EXPECT_EQ(Hint(), "3");
  store_->before_replace = [this] { Load().Commit({}); };
  Load().Commit({});
  EXPECT_EQ(Hint(), "5");
}

TEST_F(IcebergTableTest, RefusesMetadataByName) {
  const Json good = Document(1);
  const std::vector<std::tuple<std::string, Json, std::string>> cases = {
      {"/format-version", 4, "format version 4"},
      {"/properties/headwater.format-version", "2", "newer Headwater"},
      {"/properties/headwater.key-field-ids", "9", "column of the key"},
      {"/partition-specs/1", good["partition-specs"][0], "evolved partition spec"},
      {"/partition-specs/0/fields/0/transform", "void", "void"},
      {"/partition-specs/0/fields/0/transform", "bucket[0]", "bucket[0]"},
      {"/schemas/0/fields/0/type", {{"type", "map"}}, "type map of column \"tags\""},
      {"/location", "file:///elsewhere", "moved or copied from file:///elsewhere"},
      {"/current-snapshot-id", 5, "v1.metadata.json is damaged"},
      {"/current-snapshot-id", 5e18, "v1.metadata.json is damaged"},
      {"/schemas", "text", "v1.metadata.json is damaged"},
  };
  for (const auto& [pointer, value, message] : cases) {
    Json document = good;
    document[Json::json_pointer(pointer)] = value;
    store_->Replace(VersionPath(1), document.dump());
    EXPECT_THAT([&] { Load(); }, FailsWith(ErrorKind::kInput, message));
  }
  store_->Replace(VersionPath(1), good.dump().substr(0, 100));
  EXPECT_THAT([&] { Load(); }, FailsWith(ErrorKind::kInput, "v1.metadata.json is damaged"));
}

TEST_F(IcebergTableTest, NoticesAManifestOrListCutAtAnyByte) {
  table_.Commit({.added = {File("a")}});
  for (const std::string& path : {table_.current()->manifest_list, Manifests().at(0).path}) {
    const std::string whole = store_->Get(path).value();
    for (size_t size = whole.size(); size-- > 0;) {
      std::filesystem::resize_file(path.substr("file://"s.size()), size);
      ASSERT_THAT([&] { table_.Files(*table_.current()); }, FailsWith(ErrorKind::kInput, path));
    }
    store_->Replace(path, whole);
  }
}

TEST_F(IcebergTableTest, ReadsAnotherWritersManifestByFieldId) {
  const Json file = AvroRecord(
      "f", {AvroRequired(104, "size", "long"), AvroRequired(105, "block_size", "long"),
            AvroRequired(103, "rows", "long"), AvroRequired(101, "format", "string"),
            AvroRequired(102, "p", AvroRecord("p", Json::array({AvroRequired(1000, "x", "int")}))),
            AvroRequired(100, "path", "string")});
  avro::FileWriter writer(
      AvroRecord("e", {AvroRequired(2, "file", file), AvroRequired(0, "status", "int")}).dump(), {},
      avro::Codec::kNull);
  avro::Encoder& out = writer.Append();
  for (const int64_t number : {100, 4096, 10}) out.Long(number);
  out.Bytes("PARQUET");
  out.Long(6);
  out.Bytes("theirs");
  out.Long(1);
  const std::string bytes = std::move(writer).Finish();
  store_->Put(Path("m.avro"), bytes);

  const Manifest manifest{.path = Path("m.avro"),
                          .size_bytes = std::ssize(bytes),
                          .sequence_number = 8,
                          .added_by = SnapshotId{9},
                          .added = {1, 10}};
  const ManifestEntry entry = ReadLiveEntries(*store_, {schema_, spec_}, manifest).at(0);
  DataFile expected = File("theirs", 6);
  expected.sequence_number = 8;
  EXPECT_EQ(entry.file, expected);
  EXPECT_EQ(entry.snapshot, SnapshotId{9});
}

}  // namespace
}  // namespace headwater::iceberg
