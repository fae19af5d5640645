#ifndef GRAPHC_GRAPH_STATUS_H_
#define GRAPHC_GRAPH_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace graphc {

// Bad input: a graph, a file or a feed.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Valid input that graphc cannot handle.
template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Puts "context: " before the message of a failure.
inline absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace graphc

#define GRAPHC_RETURN_IF_ERROR(expression)                                                    \
  do {                                                                                        \
    if (absl::Status graphc_status = (expression); !graphc_status.ok()) return graphc_status; \
  } while (false)

#define GRAPHC_ASSIGN_OR_RETURN(target, ...) \
  GRAPHC_INTERNAL_ASSIGN(GRAPHC_INTERNAL_NAME(graphc_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GRAPHC_INTERNAL_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  if (!result.ok()) return result.status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define GRAPHC_INTERNAL_NAME(prefix, line) GRAPHC_INTERNAL_PASTE(prefix, line)
#define GRAPHC_INTERNAL_PASTE(prefix, line) prefix##line

#endif  // GRAPHC_GRAPH_STATUS_H_
