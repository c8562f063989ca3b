#include "pipeline/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <format>
#include <fstream>
#include <set>

#include "base/temporary_folder.h"

namespace headwater {
namespace {

const postgres::SourceOptions& PostgresOf(const HostConfig& host) {
  return std::get<postgres::SourceOptions>(host.database);
}

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

// Three lines.
const std::string kStart =
    "warehouse: lake\n"
    "sources: {app: {type: postgres, url: 'postgres://me:hunter2@db/app'}}\n"
    "tables:\n";

class ConfigTest : public ::testing::Test {
 protected:
  Config Load(const std::string& text) {
    std::ofstream(file_, std::ios::binary) << text;
    return LoadConfig(file_);
  }

  std::string Refusal(const std::string& text) {
    try {
      Load(text);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kConfig);
      EXPECT_THAT(error.Describe(), Not(HasSubstr("hunter2")));
      return error.Describe();
    }
    return "accepted";
  }

  TemporaryFolder folder_;
  std::filesystem::path file_ = folder_.path() / "c.yaml";
};

TEST_F(ConfigTest, FillsInDefaults) {
  const Config config = Load(kStart + "  raw.users: {from: app}");
  EXPECT_EQ(config.cache_dir, folder_.path() / ".headwater");
  const TableConfig& table = config.FindTable("raw.users");
  EXPECT_EQ(config.Location(table), "file://" + (folder_.path() / "lake/raw/users").string());
  EXPECT_EQ(table.source_table.exact(), (TableName{"public", "users"}));
  EXPECT_EQ(table.commit_interval, 1s);
  const postgres::SourceOptions& source = PostgresOf(config.FindSource("app").hosts.at(0));
  EXPECT_EQ(source.slot, "headwater_app");
  EXPECT_EQ(source.publication, "headwater_app");
  EXPECT_TRUE(source.owns_slot && source.owns_publication);
  EXPECT_EQ(&config.FindTable(R"("raw"."users")"), &table);
  EXPECT_THROW(config.FindTable("raw.user"), Error);
}

TEST_F(ConfigTest, ReadsEveryKey) {
  const Config config = Load(R"yaml(
tables:
  raw."v1.2":
    from: app
    table: Shop."a*b"
    key: [b, a]
    partition_by: ["bucket(16, a)"]
    include: [c, d]
    exclude: [e]
    mask: {c: hmac, d: redact}
    where: a > 1
    columns: {b: "decimal(38, 9)"}
    commit_interval: 10ms
    compression: none
    target_file_size: 1MiB
  raw.other: {from: app, table: others}
warehouse: /lake/
cache_dir: ../cache
commit_interval: 5s
memory_limit: 128MiB
mask_key: 0123456789abcdef
sources:
  app: {type: postgres, url: u, slot: s, publication: P, copy_workers: 64, copy_chunk_size: 16KiB}
)yaml");
  EXPECT_EQ(config.warehouse, "file:///lake");
  EXPECT_EQ(config.cache_dir, folder_.path().parent_path() / "cache");
  EXPECT_EQ(config.memory_limit, 128 * kMiB);
  const SourceConfig& source = config.sources.at(0);
  EXPECT_EQ(PostgresOf(source.hosts.at(0)).publication, "P");
  EXPECT_FALSE(PostgresOf(source.hosts.at(0)).owns_slot ||
               PostgresOf(source.hosts.at(0)).owns_publication);
  EXPECT_EQ(source.copy_workers, 64);
  EXPECT_EQ(source.copy_chunk_size, 16 * kKiB);
  const TableConfig& table = config.tables.at(0);
  EXPECT_EQ(table.name, (TableName{"raw", "v1.2"}));
  EXPECT_EQ(table.source_table.exact(), (TableName{"Shop", "a*b"}));
  EXPECT_THAT(table.key, ElementsAre("b", "a"));
  EXPECT_THAT(table.partition_by, ElementsAre("bucket(16, a)"));
  EXPECT_THAT(table.selection.include.value(), ElementsAre("c", "d"));
  EXPECT_THAT(table.selection.exclude, ElementsAre("e"));
  EXPECT_EQ(table.selection.mask.at("d"), Mask::kRedact);
  EXPECT_EQ(table.selection.mask_key, "0123456789abcdef");
  EXPECT_EQ(table.selection.where, "a > 1");
  EXPECT_EQ(table.selection.columns.at("b"), Type::Decimal(38, 9));
  EXPECT_EQ(table.commit_interval, 10ms);
  EXPECT_EQ(table.compression, iceberg::Compression::kNone);
  EXPECT_EQ(table.target_file_size, kMiB);
  EXPECT_EQ(config.tables.at(1).source_table.exact(), (TableName{"public", "others"}));
  EXPECT_EQ(config.tables.at(1).commit_interval, 5s);
}

TEST_F(ConfigTest, ReadsShardsAndWildcards) {
  const Config config = Load(R"yaml(
warehouse: lake
sources:
  app: {type: postgres, url: u}
  fleet:
    type: postgres
    password_command: token
    copy_rate: 2MiB/s
    shards: {eu1: a, eu2: {url: b, slot: s, copy_from: c}, default: d}
tables:
  raw.a: {from: fleet, table: t}
  raw.b: {from: app, table: "t_*"}
  crm.*: {from: app}
)yaml");
  const SourceConfig& fleet = config.FindSource("fleet");
  EXPECT_EQ(PostgresOf(fleet.FindHost("eu1")).slot, "headwater_fleet_eu1");
  EXPECT_EQ(PostgresOf(fleet.FindHost("default")).slot, "headwater_fleet");
  EXPECT_EQ(PostgresOf(fleet.FindHost("eu2")).copy_from.value().password_command, "token");
  EXPECT_EQ(fleet.copy_rate, 2 * kMiB);
  EXPECT_TRUE(config.FindTable("raw.a").sharded && config.FindTable("raw.b").sharded);
  const TableConfig member = config.families.at(0).Member("users");
  EXPECT_EQ(member.name, (TableName{"crm", "users"}));
  EXPECT_EQ(member.source_table.exact(), (TableName{"public", "users"}));
  EXPECT_FALSE(member.sharded);
}

TEST_F(ConfigTest, ExpandsVariablesAfterParsing) {
  setenv("CONFIG_TEST_SET", "a: #${b}", 1);
  setenv("CONFIG_TEST_EMPTY", "", 1);
  const Config config = Load(R"(
warehouse: lake
sources:
  app:
    type: postgres
    url: ${CONFIG_TEST_SET} ${CONFIG_TEST_UNSET:-c} ${CONFIG_TEST_EMPTY:-d} $${e} $f $$
)");
  EXPECT_EQ(PostgresOf(config.sources.at(0).hosts.at(0)).login.url, "a: #${b} c d ${e} $f $$");
}

TEST_F(ConfigTest, GivesEverySourceItsOwnValidSlot) {
  const std::string lengthy(70, 'x');
  std::string text = "warehouse: lake\nsources:\n";
  for (const std::string& name :
       std::vector<std::string>{"a_b", "a-b", "A_b", "é", "ü", lengthy + "1", lengthy + "2"}) {
    text += std::format("  {}: {{type: postgres, url: u}}\n", name);
  }
  std::set<std::string> slots;
  for (const SourceConfig& source : Load(text).sources) {
    EXPECT_THAT(PostgresOf(source.hosts.at(0)).slot, MatchesRegex("[a-z0-9_]{1,63}"));
    slots.insert(PostgresOf(source.hosts.at(0)).slot);
  }
  EXPECT_EQ(slots.size(), 7);
}

TEST_F(ConfigTest, NamesTheLineAndTheCause) {
  const std::map<std::string, std::string> causes = {
      {"  raw.t: {from: app, exlcude: [a]}", "Did you mean \"exclude\"?"},
      {"  raw.t: {from: app, order_by: a}", "in order"},
      {"  raw.t: {from: app, keep: changes, on_delete: mark}", "only grows"},
      {"  raw.t: {from: app, format_version: 1}", "2, 3"},
      {"  raw.t: {key: [], merge: patch}", "only grows"},
      {"  raw.t: {key: [a], mask: {a: redact}}", "no source"},
      {"  raw.t: {from: ap}", "Did you mean \"app\"?"},
      {"  raw.t: {from: app, from: app}", "duplicate key \"from\""},
      {"  raw.t: {table: t}", "\"from\" is missing"},
      {"  raw.t: app", "expected a map"},
      {"  raw.t: {from: app, exclude: a}", "expected a list"},
      {"  raw.t: {from: [app]}", "expected a single value"},
      {"  raw.t: {from: app, where: }", "the value is missing"},
      {"  raw.t: {from: app, where: !a or b}", "begins with !"},
      {"  raw.t: {from: app, key: [a, a]}", "listed twice"},
      {"  raw.t: {from: app, mask: {a: hash}}", "hmac, redact"},
      {"  raw.t: {from: app, mask: {a: hmac}}", "needs a mask_key"},
      {"  raw.t: {from: app, columns: {a: text}}", "\"text\" is not a type"},
      {"  raw.t: {from: app, columns: {a: decimal(9, 2)}}", "in quotes"},
      {"  raw.t: {from: app, partition_by: [bucket(4, a)]}", "in quotes"},
      {"  raw.*: {from: app, table: 'shard*.t'}", "has none"},
      {"  r*.t: {from: app}", "schema cannot have a star"},
      {"  t: {from: app}", "schema.table"},
      {"  _Headwater.t: {from: app}", "reserved"},
      {"  {raw.t: {from: app}, raw.T: {from: app}}", "ignores case"},
      {"  raw.t: {from: “app”}", "curly quotes"},
      {"  raw.caf\xE9: {from: app}", "UTF-8"},
      {"\traw.t: {from: app}", "tab"},
      {"\u00A0\u00A0raw.t: {from: app}", "no-break space"},
      {"commit_interval: 9ms", "at least 10ms"},
      {"commit_interval: 5", "\"5\" is not a duration"},
      {"memory_limit: 127MiB", "at least 128MiB"},
      {"cache_dir: ${CONFIG_TEST_UNSET}", "CONFIG_TEST_UNSET is not set"},
      {"cache_dir: ${oops", "never closed"},
      {"cache_dir: ~/cache", "${HOME}"},
      {"warehouse: other", "first given on line 1"},
      {"--- {a: b}", "second YAML document"}};
  for (const auto& [line, cause] : causes) {
    EXPECT_THAT(Refusal(kStart + line), AllOf(HasSubstr("c.yaml:4: "), HasSubstr(cause))) << line;
  }
}

TEST_F(ConfigTest, RefusesWhatIsNotSupported) {
  EXPECT_THAT(Refusal("warehouse: gs://bucket/lake"), HasSubstr("is not supported"));
  EXPECT_THAT(Refusal("warehouse: s3://host:9000/lake"), HasSubstr("no host"));
  EXPECT_THAT(Refusal("warehouse: .\ncatalog: {type: rest, uri: 'http://a:b@c'}"),
              HasSubstr("no credentials"));
  const std::string start = "warehouse: lake\nsources:\n  app: ";
  EXPECT_THAT(Refusal(start + "{url: b, type: oracle}"), HasSubstr("\"oracle\" is not supported"));
  EXPECT_THAT(Refusal(start + "{type: postgres, url: u, copy_workers: 65}"), HasSubstr("1 to 64"));
  EXPECT_THAT(Refusal(start + "{type: postgres, url: u, slot: Mine}"), HasSubstr("lower-case"));
}

TEST_F(ConfigTest, KeepsMisplacedSecretsOutOfMessages) {
  setenv("CONFIG_TEST_SECRET", "hunter2", 1);
  const std::string source = "warehouse: lake\nsources:\n  app: ";
  for (const std::string& text : std::vector<std::string>{
           "warehouse: postgres://me:hunter2@db/app", source + "postgres://me:hunter2@db/app",
           source + "{type: postgres, url:postgres://me:hunter2@db/app}",
           source + "{type: postgres, url: postgres://me:a,hunter2,b@db/app}",
           source + "{type: host=db password=hunter2}",
           source + "{type: postgres, url: 'postgres://me:${hunter2!}@db/app'}",
           kStart + "  raw.t: {from: 'postgres://me:hunter2@db/app'}",
           kStart + "memory_limit: ${CONFIG_TEST_SECRET}",
           kStart + "  raw.t: {from: app, mask: {a: hmac}}\nmask_key: hunter2"}) {
    EXPECT_THAT(Refusal(text), HasSubstr("c.yaml:")) << text;
  }
}

TEST_F(ConfigTest, ReadsMysqlUrls) {
  const Config config = Load(R"yaml(
warehouse: lake
sources:
  shop:
    type: mysql
    url: ["mysql://me:a%40%2Fb@[::1]/my%20shop?ssl-ca=ca.pem", "mysql://me@b:1?ssl-mode=Disabled"]
tables: {raw.orders: {from: shop}}
)yaml");
  EXPECT_EQ(config.tables.at(0).source_table.exact(), (TableName{"my shop", "orders"}));
  const auto& servers =
      std::get<mysql::SourceOptions>(config.sources.at(0).hosts.at(0).database).servers;
  ASSERT_EQ(servers.size(), 2);
  EXPECT_EQ(servers[0].Address(), "::1:3306");
  EXPECT_EQ(servers[0].password, "a@/b");
  EXPECT_EQ(servers[0].tls, mysql::TlsMode::kVerifyCa);
  EXPECT_EQ(servers[0].tls_ca, folder_.path() / "ca.pem");
  EXPECT_EQ(servers[1].Address(), "b:1");
  EXPECT_EQ(servers[1].tls, mysql::TlsMode::kDisabled);
}

TEST_F(ConfigTest, RefusesMysqlUrlsWithoutShowingThem) {
  for (const auto& [url, remedy] : std::vector<std::pair<std::string, std::string>>{
           {"mysql://me:hunter2/x@db/shop", "%2F"},
           {"mysql://me:1#hunter2@db/shop", "%23"},
           {"jdbc:mysql://me:hunter2@db/shop", "Write it as mysql://"},
           {"mysql://db/shop", "user:password"},
           {"mysql://me@db/shop?password=hunter2", "can be ssl-mode"},
           {"mysql://me:hunter2@db/shop?ssl-mode=on", "VERIFY_CA"},
           {"mysql://me:hunter2@db/shop?ssl-mode=VERIFY_CA", "ssl-ca"}}) {
    EXPECT_THAT(Refusal(std::format("warehouse: lake\nsources: {{s: {{type: mysql, url: '{}'}}}}\n"
                                    "tables: {{raw.t: {{from: s}}}}",
                                    url)),
                HasSubstr(remedy));
  }
}

TEST_F(ConfigTest, ReadsFilesAsWindowsSavesThem) {
  std::string crlf;
  for (const char c : kStart + "  raw.t:\n    from: app\n") {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
  }
  std::string utf16 = "\xFF\xFE";
  for (const char c : crlf) utf16 += {c, '\0'};
  for (const std::string& text : {crlf, "\xEF\xBB\xBF" + crlf, utf16}) {
    EXPECT_EQ(Load(text).FindTable("raw.t").source, "app");
  }
}

TEST_F(ConfigTest, NamesWhatPastingLeftBehind) {
  EXPECT_THAT(Refusal("```yaml\n" + kStart + "```\n"), HasSubstr("lines of ```"));
  EXPECT_THAT(Refusal("warehouse: lake\rsources:\r  app: x\r"), HasSubstr("carriage return"));
  EXPECT_THAT(Refusal("cache_dir:\u00A0cache\n" + kStart), HasSubstr("no-break space"));
  EXPECT_THAT(Refusal("{warehouse: lake},"), HasSubstr("stray comma"));
}

TEST_F(ConfigTest, PointsToInitWhenThereIsNoConfig) {
  EXPECT_THAT([&] { LoadConfig(file_); },
              ::testing::Throws<Error>(Property(&Error::remedy, HasSubstr("headwater init"))));
  for (const char* text : {"", "# nothing\n", "---\n"}) {
    EXPECT_THAT(Refusal(text), AllOf(HasSubstr("is empty"), HasSubstr("headwater init")));
  }
}

}  // namespace
}  // namespace headwater
