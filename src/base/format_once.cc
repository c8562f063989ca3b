#include "base/format_once.h"

#if _GLIBCXX_RELEASE == 14
template class std::__format::_Formatting_scanner<std::format_context::iterator, char>;
#endif
