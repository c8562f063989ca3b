#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <vector>

// The standard streams. Any thread may call these functions.
namespace headwater::app {

// Whoever read stdout has stopped, as `head` does. That is no failure.
struct OutputClosed : std::exception {};

// Writes a result to stdout, unbuffered. Throws OutputClosed, or an error if the disk is full.
void Print(std::string_view bytes);

// Writes to stderr, above the footer.
void Say(std::string_view text);

// Keeps these lines at the foot of the terminal, in place of the last ones, cut to its size. Only
// for when stderr is a terminal.
void SetFooter(const std::vector<std::string>& lines);

bool CanRedrawFooter();

// Sends the log through Say, as "level: message".
void LogToConsole();

}  // namespace headwater::app
