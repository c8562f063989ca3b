#pragma once

// GCC 14 would compile all of std::format anew for each file that uses it, which takes it three
// seconds. This header is precompiled into every file.

#include <format>

#if _GLIBCXX_RELEASE == 14
extern template class std::__format::_Formatting_scanner<std::format_context::iterator, char>;
#endif
