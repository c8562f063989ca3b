#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headwater {

// An expression of a bound plan, as SQL with holes for numbered columns.
class Formula {
 public:
  // Each promises less than the one before.
  enum class Shape {
    kColumn,
    kCast,      // Null gives null.
    kRounding,  // So it does here, and a time never gives a later one.
    kComputed,  // Equal columns give equal values.
    kUnknown,
  };

  // Stands for an outside function, among the columns that a formula mentions.
  static constexpr int kOutside = -1;

  Formula() = default;
  static Formula Column(int column);
  static Formula Unknown(std::set<int> mentions);

  // Of DuckDB's JSON.
  static Formula Read(const nlohmann::json& expression);

  // Likewise, but unknown unless IsHashedAsCompared.
  static Formula ReadKey(const nlohmann::json& expression);

  // With each column replaced by its formula.
  Formula Over(std::span<const Formula> columns) const;

  // With that much added to each column's number.
  Formula Shifted(int by) const;

  // Without a last cast from int to long, which changes no hash.
  Formula AsKey() const;

  Shape shape() const { return shape_; }
  bool is_known() const { return shape_ != Shape::kUnknown; }
  std::set<int> columns() const;
  std::set<int> mentions() const;     // Those too, and also of one that is not known.
  std::optional<int> column() const;  // If that is all that it is.
  std::string Sql(std::span<const std::string> names) const;

  bool operator==(const Formula& other) const = default;

 private:
  struct Piece {
    std::string text;
    int column = -1;  // If there is no text.

    bool operator==(const Piece& other) const = default;
  };

  // Each {} of the pattern takes an operand.
  static Formula Compose(Shape shape, std::string_view pattern,
                         const std::vector<Formula>& operands);
  static Formula Literal(std::string text);
  static Formula Spell(const nlohmann::json& expression);
  static Formula ReadCall(const nlohmann::json& call);
  static Formula ReadOperator(const nlohmann::json& expression);

  Shape shape_ = Shape::kUnknown;
  std::vector<Piece> pieces_;
  std::set<int> mentions_;  // If it is not known.
};

// Whether values of the expression that SQL takes for equal have equal hashes, which is not so of
// floats and collated text.
bool IsHashedAsCompared(const nlohmann::json& expression);

// Whether it can give different results for equal arguments.
bool IsUnstable(const std::string& function);

// The list under this name, which DuckDB leaves out if it is empty.
const nlohmann::json& ListAt(const nlohmann::json& node, const char* name);

}  // namespace headwater
