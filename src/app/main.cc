#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <csignal>
#include <format>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "app/commands.h"
#include "app/console.h"
#include "base/allocator.h"
#include "base/error.h"
#include "pipeline/suggestion.h"

namespace headwater::app {
namespace {

const std::map<std::string, Format> kFormats = {
    {"table", Format::kTable},           {"csv", Format::kCsv},     {"jsonl", Format::kJsonLines},
    {"parquet", Format::kParquet},       {"arrow", Format::kArrow}, {"yson", Format::kYson},
    {"yson-binary", Format::kBinaryYson}};

// The arguments, last first, as CLI11 wants them. It takes "[a,b]" and "{}" for lists, and "--" for
// the end of a command. A leading NUL, which no real argument has, keeps an argument plain text.
std::vector<std::string> Shield(std::span<char*> arguments) {
  std::vector<std::string> shielded;
  bool options_ended = false;
  for (const std::string argument : arguments) {
    if (argument == "--" && !std::exchange(options_ended, true)) continue;
    const bool shield = options_ended || argument.starts_with('[') || argument == "{}";
    shielded.push_back(shield ? '\0' + argument : argument);
  }
  std::ranges::reverse(shielded);
  return shielded;
}

std::string Unshield(std::string argument) {
  std::erase(argument, '\0');
  return argument;
}

std::vector<std::string> Unshield(std::vector<std::string> arguments) {
  for (std::string& argument : arguments) argument = Unshield(argument);
  return arguments;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "headwater " HEADWATER_VERSION,
                          "Print the version and exit");
    app_.require_subcommand(0, 1)->allow_extras();
    AddConfigOption(app_);
    app_.footer(
        "To begin: headwater init postgres://user@host/database && headwater run\n"
        "Exit status: 0 success, 1 something failed, 2 bad usage or config.");
    AddSetUpCommands();
    AddRunningCommands();
    AddMendingCommands();
    AddDerivingCommands();
    AddReadingCommands();
    AddWriteCommand();
    AddHistoryCommands();
    AddUpkeepCommands();
  }

  int Execute(std::span<char*> arguments) {
    try {
      app_.parse(Shield(arguments));
    } catch (const CLI::CallForHelp&) {
      Print(app_.help());
      return kSuccess;
    } catch (const CLI::CallForVersion& version) {
      Print(std::format("{}\n", version.what()));
      return kSuccess;
    } catch (const CLI::ParseError& error) {
      throw Error(ErrorKind::kConfig, error.what(), SeeHelp());
    }
    RefuseExtras();
    if (app_.get_subcommands().empty()) {
      Say(app_.help());
      return kBadUsage;
    }
    return actions_.at(app_.get_subcommands().front()->get_name())();
  }

 private:
  CLI::App& Add(const std::string& name, const std::string& summary, std::function<int()> action) {
    actions_[name] = std::move(action);
    CLI::App& command = *app_.add_subcommand(name, summary)->group("Commands")->footer("");
    AddConfigOption(command);
    return command;
  }

  CLI::App& AddForTable(const std::string& name, const std::string& summary,
                        std::function<int()> action) {
    CLI::App& command = Add(name, summary, std::move(action));
    AddText(command, "TABLE", "Such as raw.users");
    return command;
  }

  static CLI::Option* AddTimeOption(CLI::App& command, const std::string& name,
                                    std::optional<std::string>& value,
                                    const std::string& description) {
    return command
        .add_option(name, value, description + ": a time, a duration ago, a snapshot or a pin")
        ->type_name("T");
  }

  void AddConfigOption(CLI::App& command) {
    command.add_option("-c,--config", file_, "The config file (default: headwater.yaml)")
        ->type_name("FILE");
  }

  void AddText(CLI::App& command, const std::string& name, const std::string& description) {
    command.add_option(name, text_, description)->required()->type_name("");
  }

  void AddShardOption(CLI::App& command) {
    command.add_option("--shard", shard_, "Only this shard")->type_name("S");
  }

  CLI::Option* AddFormatOption(CLI::App& command) {
    return command
        .add_option("--format", format_,
                    "table (the default), csv, jsonl, parquet, arrow, yson or yson-binary")
        ->check(CLI::IsMember(kFormats).description(""))
        ->type_name("FORMAT");
  }

  void AddSetUpCommands() {
    Add("demo", "Replicate a throwaway Postgres under live edits",
        [this] { return DemoCommand(seconds_); })
        .add_option("--seconds", seconds_, "How long the edits go on (default: 10)")
        ->check(CLI::Range(1, 86400).description(""))
        ->type_name("N");

    auto& init = Add("init", "Write a config from a database's tables",
                     [this] { return InitCommand(file(), text()); });
    AddText(init, "URL", "Such as postgres://user@host/database or mysql://user@host/database");
    init.footer("It never overwrites a file, and never writes a password.");

    Add("doctor", "Check connections, rights and settings",
        [this] { return DoctorCommand(file(), json_); })
        .footer("It changes nothing, and prints the SQL that mends each problem.")
        ->add_flag("--json", json_, "Print the findings as JSON");

    auto& teardown = Add("teardown", "Drop a source's replication slot and publication",
                         [this] { return TeardownCommand(file(), text(), shard(), yes_); });
    AddText(teardown, "SOURCE", "Its name in the config");
    AddShardOption(teardown);
    teardown.add_flag("--yes", yes_, "Do not ask");
    teardown.footer("The lake's tables stay. So does a slot or publication that the config names.");
  }

  void AddRunningCommands() {
    auto& run = Add("run", "Copy the tables, then follow their changes", [this] {
      const RunOptions options{once_, standby_, Unshield(list_)};
      return dry_run_ ? DryRunCommand(file(), options) : RunCommand(file(), options);
    });
    run.add_flag("--once", once_, "Catch up to where the sources are now, then exit");
    run.add_flag("--standby", standby_, "Keep a warm index, and take over when another run ends");
    run.add_flag("--dry-run", dry_run_, "Say what the config would change, and change nothing");
    run.add_option("--select", list_, "Run only the tables that match, such as 'raw.user*'")
        ->allow_extra_args(false)
        ->type_name("GLOB");
    run.footer("Ctrl-C commits what is whole and exits. A second one exits at once.");

    Add("status", "Show each table's state, rows, lag and last error", [this] {
      return StatusCommand(file(), json_);
    }).add_flag("--json", json_, "Print the report as JSON");

    auto& wait = AddForTable("wait", "Block until a table is complete up to a time",
                             [this] { return WaitCommand(file(), text(), *when_, timeout_); });
    wait.add_option("--until", when_, "A time, a duration ago, or now")->required()->type_name("T");
    wait.add_option("--timeout", timeout_, "Exit 1 after this long, such as 10m")->type_name("D");
  }

  void AddMendingCommands() {
    auto& verify =
        AddForTable("verify", "Compare a table with its source, or with its SQL",
                    [this] { return VerifyCommand(file(), text(), shard(), repair_, json_); });
    AddShardOption(verify);
    verify.add_flag("--repair", repair_, "Mend the rows that differ");
    verify.add_flag("--json", json_, "Print the report as JSON");
    verify.footer("Both may keep changing. It exits 1 if they differ and are not repaired.");

    auto& resync = AddForTable("resync", "Read a table again, as after a gap in the log",
                               [this] { return ResyncCommand(file(), text(), shard()); });
    AddShardOption(resync);
    resync.footer("Readers keep the old rows meanwhile, and only those that differ are written.");

    auto& reattach =
        Add("reattach", "Go on from a new slot or host with no copy, or past a topic's gap",
            [this] { return ReattachCommand(file(), text(), shard()); });
    AddText(reattach, "SOURCE", "Its name in the config");
    AddShardOption(reattach);
    reattach.footer("First stop all writes and `run --once`. Let them resume only after this.");
  }

  void AddDerivingCommands() {
    AddForTable("explain", "Say how a derived table is kept, and what would be cheaper", [this] {
      return ExplainCommand(file(), text(), json_);
    }).add_flag("--json", json_, "Print the report as JSON");

    auto& backfill = AddForTable("backfill", "Compute a derived table again",
                                 [this] { return BackfillCommand(file(), text(), when_, until_); });
    backfill.add_option("--from", when_, "Only its rows from this time on")->type_name("T");
    backfill.add_option("--to", until_, "Only those before this time")->type_name("T");
    backfill.footer("Readers keep the old rows meanwhile.");

    auto& map = AddForTable("map", "Run a derived table's SQL from stdin to stdout", [this] {
      const bool is_asked = app_.get_subcommand("map")->count("--format") > 0;
      return MapCommand(file(), text(), kFormats.at(input_),
                        kFormats.at(is_asked ? format_ : input_));
    });
    map.add_option("--input", input_, "jsonl (the default), csv, arrow, yson or yson-binary")
        ->check(CLI::IsMember({"jsonl", "csv", "arrow", "yson", "yson-binary"}).description(""))
        ->type_name("FORMAT");
    AddFormatOption(map)->description("Of the output, if not that of the input");
  }

  void AddReadingCommands() {
    auto& query = Add("query", "Run SQL over the lake",
                      [this] { return QueryCommand(file(), text(), when_, kFormats.at(format_)); });
    AddText(query, "SQL", "One statement that reads, in DuckDB's dialect");
    AddTimeOption(query, "--as-of", when_, "Read the tables as they were then");
    AddFormatOption(query);
    query.footer("Example: headwater query 'select count(*) from raw.users'");

    auto& get = AddForTable("get", "Fetch rows by key", [this] {
      return GetCommand(file(), text(), Unshield(list_), kFormats.at(format_));
    });
    get.add_option("KEY", list_, "One value for each key column; more keys may follow")
        ->required()
        ->type_name("");
    AddFormatOption(get);
    get.footer("Put -- before a key that begins with a dash. It exits 1 if a key has no row.");
  }

  void AddWriteCommand() {
    auto& write = AddForTable("write", "Upsert the rows of files, in one commit", [this] {
      write_.files = Unshield(write_.files);
      write_.columns = Unshield(write_.columns);
      return WriteCommand(file(), text(), write_);
    });
    write
        .add_option("FILE", write_.files,
                    "CSV, JSON lines or Parquet; stdin if there is none, or for -")
        ->type_name("");
    write.add_option("--merge", write_.merge, "replace rows, or patch only the fields given")
        ->check(CLI::IsMember({"replace", "patch"}).description(""))
        ->type_name("HOW");
    write.add_option("--format", write_.format, "csv, jsonl or parquet, if the name does not say")
        ->check(CLI::IsMember({"csv", "jsonl", "parquet"}).description(""))
        ->type_name("FORMAT");
    write
        .add_option("--delimiter", write_.delimiter, "Between the fields of CSV (default: a comma)")
        ->type_name("C");
    write
        .add_option("--column", write_.columns,
                    "The type of a new column, if it is not to be inferred")
        ->allow_extra_args(false)
        ->type_name("NAME=TYPE");
  }

  void AddHistoryCommands() {
    AddForTable("history", "List a table's snapshots, pins and consumers", [this] {
      return HistoryCommand(file(), text(), json_);
    }).add_flag("--json", json_, "Print the list as JSON");

    auto& changes = AddForTable("changes", "Print what changed in a table", [this] {
      return ChangesCommand(file(), text(), changes_, kFormats.at(format_));
    });
    AddTimeOption(changes, "--since", changes_.since, "From");
    AddTimeOption(changes, "--until", changes_.until, "To, if not now");
    changes.add_option("--consumer", changes_.consumer, "From where this name last finished")
        ->type_name("NAME");
    AddFormatOption(changes);

    auto& pin = AddForTable("pin", "Keep a snapshot until it is unpinned",
                            [this] { return PinCommand(file(), text(), Unshield(name_), when_); });
    pin.add_option("NAME", name_, "The pin's name")->required()->type_name("");
    AddTimeOption(pin, "--at", when_, "The snapshot, if not the current one");

    AddForTable("unpin", "Release a pin or a consumer",
                [this] { return UnpinCommand(file(), text(), Unshield(name_)); })
        .add_option("NAME", name_, "As `history` lists it")
        ->required()
        ->type_name("");

    auto& rollback = AddForTable("rollback", "Go back to a snapshot, and pause the table",
                                 [this] { return RollbackCommand(file(), text(), *when_); });
    AddTimeOption(rollback, "--to", when_, "The snapshot")->required();
  }

  void AddUpkeepCommands() {
    AddForTable("pause", "Stop committing changes to a table",
                [this] { return PauseCommand(file(), text(), /*pause=*/true); });
    AddForTable("resume", "Let a paused table go on, or approve its schema change",
                [this] { return PauseCommand(file(), text(), /*pause=*/false); });
    AddForTable("compact", "Do a table's upkeep now",
                [this] { return CompactCommand(file(), text()); });
    auto& erase = AddForTable("erase", "Wipe a table's deleted values from storage", [this] {
      return EraseCommand(file(), text(), where_, keeps_rejects_);
    });
    erase.add_flag("--keep-rejects", keeps_rejects_,
                   "Leave the table of its bad records, which is otherwise emptied");
    erase
        .footer(
            "It drops all history that is not pinned, and exits 1 if a pin or a consumer still "
            "holds such a value.")
        ->add_option("--where", where_, "First delete the rows that meet this condition")
        ->type_name("SQL");
  }

  // CLI11's own message would repeat a misplaced URL, with its password.
  void RefuseExtras() const {
    for (const std::string& extra : Unshield(app_.remaining(/*recurse=*/true))) {
      const std::string shown =
          extra.find_first_of(":=") == std::string::npos ? std::format(" \"{}\"", extra) : "";
      if (!app_.get_subcommands().empty() || extra.starts_with('-')) {
        throw Error(ErrorKind::kConfig, "unexpected argument" + shown, SeeHelp());
      }
      const auto names = std::views::keys(actions_);
      throw Error(ErrorKind::kConfig, "unknown command" + shown,
                  SuggestNearest(extra, std::vector(names.begin(), names.end())));
    }
  }

  std::string SeeHelp() const {
    const auto commands = app_.get_subcommands();
    return std::format("See: headwater {}--help",
                       commands.empty() ? "" : commands.front()->get_name() + " ");
  }

  std::filesystem::path file() const { return Unshield(file_); }
  std::string text() const { return Unshield(text_); }
  std::optional<std::string> shard() const {
    return shard_ ? std::optional(Unshield(*shard_)) : std::nullopt;
  }

  CLI::App app_{"Headwater keeps Iceberg tables seconds behind Postgres, MySQL and Kafka.",
                "headwater"};
  std::map<std::string, std::function<int()>> actions_;
  std::string file_ = "headwater.yaml";
  std::string text_;
  std::string name_;
  std::optional<std::string> when_;
  std::optional<std::string> until_;
  std::optional<std::string> where_;
  std::optional<std::string> timeout_;
  std::optional<std::string> shard_;
  ChangesRequest changes_;
  WriteArguments write_;
  std::vector<std::string> list_;
  std::string format_ = "table";
  std::string input_ = "jsonl";
  int seconds_ = 10;
  bool json_ = false;
  bool once_ = false;
  bool standby_ = false;
  bool dry_run_ = false;
  bool repair_ = false;
  bool keeps_rejects_ = false;
  bool yes_ = false;
};

void PrepareProcess() {
  UseOneAllocator();
  // Otherwise a table's file could take the place of a closed stream, and be printed into.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  // The failed write reports these, with the name of the file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  LogToConsole();
}

int Report(const Error& error) {
  Say(std::format("error: {}\n", error.Describe()));
  return error.kind() == ErrorKind::kConfig ? kBadUsage : kFailure;
}

}  // namespace
}  // namespace headwater::app

int main(int argc, char** argv) {
  using namespace headwater;
  try {
    app::PrepareProcess();
    return app::CommandLine().Execute(std::span(argv, argc).subspan(1));
  } catch (const app::OutputClosed&) {
    return app::kSuccess;
  } catch (const std::exception& error) {
    return app::Report(Error::From(error));
  }
}
