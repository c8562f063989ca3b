#pragma once

#include <span>
#include <string>
#include <string_view>

namespace headwater {

// A remedy for a name that is not among `known`, such as `Did you mean "email"?`. It is empty if
// nothing is known.
std::string SuggestNearest(std::string_view name, std::span<const std::string> known);

}  // namespace headwater
