#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace YAML {
class Node;
}

namespace headwater {

// A value in the config file that knows where it stands. Asking for a shape that it does not have
// throws a config error with the file, the line and the keys that lead to it.
//
// A password can end up anywhere through a slip, so a message quotes the file only through Shown.
class Setting {
 public:
  struct Entry;

  // The whole of a YAML file.
  static Setting Load(const std::filesystem::path& file);

  // A single value, not empty, with environment variables expanded.
  std::string Text() const;

  std::vector<Setting> Items() const;

  // A map's entries in the file's order. No key occurs twice.
  std::vector<Entry> Entries() const;

  // Refuses a map that has any other key.
  void AllowKeys(const std::vector<std::string>& known) const;

  std::optional<Setting> Find(std::string_view key) const;

  // `example` is a value for the remedy to show.
  Setting Require(std::string_view key, std::string_view example) const;

  bool is_null() const;
  bool is_map() const;
  bool is_list() const;

  // A single value as it is written, in quotes; or `otherwise` if it might hold a secret.
  std::string Shown(std::string_view otherwise = "the value") const;

  // As errors begin: "headwater.yaml:12: tables.a.b.key".
  std::string Place() const;

  [[noreturn]] void Refuse(std::string_view problem, const std::string& remedy) const;

 private:
  Setting(const YAML::Node& node, std::string file, int line, std::string path);

  std::shared_ptr<const YAML::Node> node_;  // Assigning to a YAML::Node would edit the document.
  std::string file_;
  int line_;
  std::string path_;
};

struct Setting::Entry {
  Setting key;
  Setting value;
};

}  // namespace headwater
