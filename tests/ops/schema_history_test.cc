// Stored graphs rely on every released version of every op staying as it is.
#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ops/registry.h"

namespace graphc {
namespace {

constexpr char kHistoryPath[] = "tests/ops/schema_history.txt";

std::string HistoryLine(const OpDef& op) {
  std::string line =
      absl::StrCat(op.name, " v", op.version, " (", absl::StrJoin(op.inputs, ","), ")");
  if (op.subgraph_count > 0) absl::StrAppend(&line, " subgraphs:", op.subgraph_count);
  for (const AttrDef& attr : op.attrs) {
    absl::StrAppend(&line, " ", attr.name, ":");
    if (attr.enum_values.empty()) {
      line += AttrKindName(attr.kind);
    } else {
      line += absl::StrJoin(attr.enum_values, "|");
    }
    if (attr.min != INT64_MIN || attr.max != INT64_MAX) {
      absl::StrAppend(&line, "[", attr.min, "..", attr.max, "]");
    }
    if (attr.default_value) absl::StrAppend(&line, "=", AttrToString(*attr.default_value));
  }
  return line;
}

std::set<std::string> ReadHistory() {
  std::ifstream file(kHistoryPath);
  REQUIRE(file.is_open());
  std::set<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    const std::string_view text =
        absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
    if (!text.empty() && !text.starts_with('#')) lines.emplace(text);
  }
  return lines;
}

TEST_CASE("The schemas are those of the history") {
  std::set<std::string> changed_or_removed = ReadHistory();
  std::string unlisted;
  for (const OpDef& op : BuiltinOps().ops()) {
    const std::string line = HistoryLine(op);
    if (changed_or_removed.erase(line) == 0) unlisted += line + "\n";
  }
  if (!changed_or_removed.empty()) {
    FAIL(
        "These released versions changed or are gone. Restore them, and put the change in a new "
        "version with an upgrader:\n"
        << absl::StrJoin(changed_or_removed, "\n"));
  }
  // Catch2 would wrap the lines.
  if (!unlisted.empty()) std::cerr << "Add these lines to " << kHistoryPath << ":\n" << unlisted;
  CHECK(unlisted.empty());
}

TEST_CASE("Every version is documented and upgrades to a current one") {
  for (const OpDef& op : BuiltinOps().ops()) {
    INFO(op.name << " v" << op.version);
    CHECK_FALSE(op.doc.empty());
    CHECK(BuiltinOps().Find(op.name, op.version).value_or(nullptr) == &op);
    const bool is_current = BuiltinOps().Find(op.name).value_or(nullptr) == &op;
    CHECK((op.upgrade == nullptr) == is_current);
    CHECK((op.infer != nullptr) == is_current);
    if (is_current) CHECK((op.primitive != 0 || op.expand != nullptr));
  }
}

}  // namespace
}  // namespace graphc
