// Makes a model's names safe to show.
#ifndef GRAPHC_TOOLS_PRINTABLE_H_
#define GRAPHC_TOOLS_PRINTABLE_H_

#include <string>
#include <string_view>

namespace graphc {

// Writes as \xNN each byte that is not valid UTF-8.
std::string ValidUtf8(std::string_view text);

// The same, and also for characters that would steer a terminal or reorder its text.
std::string Printable(std::string_view text);

}  // namespace graphc

#endif  // GRAPHC_TOOLS_PRINTABLE_H_
