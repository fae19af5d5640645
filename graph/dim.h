#ifndef GRAPHC_GRAPH_DIM_H_
#define GRAPHC_GRAPH_DIM_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace graphc {

using SymbolValues = std::map<std::string, int64_t, std::less<>>;

namespace internal {
struct DimTerm;
struct DimAccess;
}  // namespace internal

// A size: an integer, or an expression over named symbols such as `2*seq+1`. Symbols are never
// negative. Expressions are kept in one canonical form, so `a == b` means that the two are equal
// for every value of the symbols, and `a != b` only that this could not be shown.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T value) : constant_(static_cast<int64_t>(value)) {}  // NOLINT(google-explicit-constructor)

  // A name is letters, digits, `_` and `.`, and starts with a letter or `_`.
  static Dim Symbol(std::string_view name);
  static bool IsSymbolName(std::string_view name);
  // Reads what ToString writes: `+`, `-`, `*`, `/` (rounds down), `%`, brackets, `min` and `max`.
  static absl::StatusOr<Dim> Parse(std::string_view text);

  bool is_constant() const { return terms_ == nullptr; }
  // The value if is_constant(), and otherwise the constant term.
  int64_t constant() const { return constant_; }
  // True once arithmetic has left 64 bits, or the expression has outgrown all sense.
  bool overflowed() const;
  std::optional<std::string_view> AsSymbol() const;
  void CollectSymbols(std::set<std::string>& names) const;

  // Gives nullopt on overflow or if a symbol has no value.
  std::optional<int64_t> Evaluate(const SymbolValues& values) const;
  // Replaces each symbol for which `replacement` has a value.
  Dim Substitute(const std::function<std::optional<Dim>(std::string_view)>& replacement) const;
  Dim Substitute(const SymbolValues& values) const;

  std::string ToString() const;

  friend bool operator==(const Dim& a, const Dim& b);
  Dim& operator+=(const Dim& other);
  Dim& operator*=(const Dim& other);

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Dim& dim) {
    sink.Append(dim.ToString());
  }

 private:
  friend struct internal::DimAccess;

  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<internal::DimTerm>> terms_;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
// Division by zero gives zero, unless the divisor has cancelled: n/n is 1.
Dim FloorDiv(const Dim& a, const Dim& b);
// A divisor with symbols must not be negative.
Dim CeilDiv(const Dim& a, const Dim& b);
Dim FloorMod(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// True only if a <= b for every value of the symbols.
bool AlwaysAtMost(const Dim& a, const Dim& b);

// A condition on the symbols that could not be settled when the graph was built. Each run checks
// it.
struct Requirement {
  enum class Kind : uint8_t { kZero, kNonNegative };
  Dim value;
  Kind kind = Kind::kZero;
  std::string message;  // What to say when it does not hold.
};

}  // namespace graphc

#endif  // GRAPHC_GRAPH_DIM_H_
