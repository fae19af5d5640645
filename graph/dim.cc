#include "graph/dim.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "graph/dim_terms.h"

namespace graphc {
namespace {

using internal::DimAccess;
using internal::DimAtom;
using internal::DimTerm;
using AtomKind = DimAtom::Kind;
using Factor = std::shared_ptr<const DimAtom>;

// Nested expressions can double at each step. These bounds stop that long before memory does.
constexpr size_t kMaxAtomText = 4096;
constexpr size_t kMaxTerms = 256;
constexpr size_t kMaxDegree = 64;
// Comparing nested minima with nested maxima can take exponential time.
constexpr int kMaxProofSteps = 256;

std::span<const DimTerm> TermsOf(const Dim& dim) { return DimAccess::Terms(dim); }

Dim FromAtom(DimAtom atom) {
  return DimAccess::Make(0, {{1, {std::make_shared<const DimAtom>(std::move(atom))}}});
}

Dim Overflow() { return FromAtom({AtomKind::kOverflow, "<overflow>"}); }

Dim Compound(AtomKind kind, std::string text, const Dim& left, const Dim& right) {
  if (text.size() > kMaxAtomText || left.overflowed() || right.overflowed()) return Overflow();
  return FromAtom({kind, std::move(text), left, right});
}

const DimAtom* SoleAtom(const Dim& dim) {
  const auto terms = TermsOf(dim);
  if (dim.constant() != 0 || terms.size() != 1) return nullptr;
  return terms[0].coefficient == 1 && terms[0].factors.size() == 1 ? terms[0].factors[0].get()
                                                                   : nullptr;
}

bool FactorLess(const Factor& a, const Factor& b) { return a->text < b->text; }

bool MonomialLess(const DimTerm& a, const DimTerm& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, FactorLess);
}

bool SameMonomial(const DimTerm& a, const DimTerm& b) {
  return !MonomialLess(a, b) && !MonomialLess(b, a);
}

// All terms, with the constant as a term that has no factors.
std::vector<DimTerm> AllTerms(const Dim& dim) {
  std::vector<DimTerm> terms(TermsOf(dim).begin(), TermsOf(dim).end());
  if (dim.constant() != 0) terms.push_back({dim.constant(), {}});
  return terms;
}

Dim SumOfTerms(std::vector<DimTerm> terms) {
  std::ranges::sort(terms, MonomialLess);
  std::vector<DimTerm> merged;
  for (DimTerm& term : terms) {
    if (merged.empty() || !SameMonomial(merged.back(), term)) {
      merged.push_back(std::move(term));
    } else if (int64_t& sum = merged.back().coefficient;
               __builtin_add_overflow(sum, term.coefficient, &sum)) {
      return Overflow();
    }
  }
  int64_t constant = 0;
  if (!merged.empty() && merged.back().factors.empty()) {
    constant = merged.back().coefficient;
    merged.pop_back();
  }
  std::erase_if(merged, [](const DimTerm& term) { return term.coefficient == 0; });
  const bool unwieldy = std::ranges::any_of(merged, [](const DimTerm& term) {
    return term.factors.size() > kMaxDegree || term.coefficient == INT64_MIN;
  });
  if (unwieldy || merged.size() > kMaxTerms) return Overflow();
  return DimAccess::Make(constant, std::move(merged));
}

std::optional<int64_t> FloorDivide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (a == INT64_MIN && b == -1) return std::nullopt;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

struct Interval {
  long double low;
  long double high;
};

Interval Bounds(const Dim& dim);

Interval AtomBounds(const DimAtom& atom) {
  if (atom.kind == AtomKind::kSymbol) return {0, INFINITY};
  if (atom.kind == AtomKind::kOverflow) return {-INFINITY, INFINITY};
  const Interval a = Bounds(atom.left);
  const Interval b = Bounds(atom.right);
  if (atom.kind == AtomKind::kMin) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (atom.kind == AtomKind::kMax) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (atom.right.is_constant()) return {std::floor(a.low / b.low), std::floor(a.high / b.low)};
  if (b.low >= 0) return {std::min(a.low, 0.0L), std::max(a.high, 0.0L)};
  return {-INFINITY, INFINITY};
}

Interval Bounds(const Dim& dim) {
  const auto times = [](long double a, long double b) { return a == 0 || b == 0 ? 0 : a * b; };
  const auto point = [](long double value) { return Interval{value, value}; };
  Interval sum = point(dim.constant());
  for (const DimTerm& term : TermsOf(dim)) {
    Interval product = point(term.coefficient);
    for (const Factor& factor : term.factors) {
      const Interval f = AtomBounds(*factor);
      const auto [low, high] =
          std::minmax({times(product.low, f.low), times(product.low, f.high),
                       times(product.high, f.low), times(product.high, f.high)});
      product = {low, high};
    }
    sum = {sum.low + product.low, sum.high + product.high};
  }
  return sum;
}

std::string Bracketed(const Dim& dim) {
  const bool bare = SoleAtom(dim) != nullptr || (dim.is_constant() && dim.constant() >= 0);
  return bare ? dim.ToString() : absl::StrCat("(", dim, ")");
}

Dim QuotientAtom(const Dim& a, const Dim& b) {
  return Compound(AtomKind::kFloorDiv, absl::StrCat("(", Bracketed(a), "/", Bracketed(b), ")"), a,
                  b);
}

// No term of `a` divides by `b`, and its constant lies in [0, b).
Dim DivideRemainder(const Dim& a, int64_t b) {
  if (const Interval range = Bounds(a); range.low >= 0 && range.high < b) return 0;
  int64_t common = b;
  for (const DimTerm& term : TermsOf(a)) common = std::gcd(common, term.coefficient);
  const Dim variable_part = a - a.constant();
  if (common > 1) {
    return FloorDiv(internal::DivideTerms(variable_part, common).quotient + a.constant() / common,
                    b / common);
  }
  // (x/c + k)/b is (x + k*c)/(c*b), which keeps a stack of strided layers to one division.
  if (const DimAtom* inner = SoleAtom(variable_part);
      inner != nullptr && inner->kind == AtomKind::kFloorDiv && inner->right.is_constant()) {
    return FloorDiv(inner->left + inner->right * a.constant(), inner->right * b);
  }
  return QuotientAtom(a, b);
}

bool ProveAtMost(const Dim& a, const Dim& b, int& steps_left) {
  if (a.is_constant() && b.is_constant()) return a.constant() <= b.constant();
  if (--steps_left < 0) return false;
  if (Bounds(b - a).low >= 0) return true;
  if (const DimAtom* atom = SoleAtom(a)) {
    const auto below = [&](const Dim& side) { return ProveAtMost(side, b, steps_left); };
    if (atom->kind == AtomKind::kMin && (below(atom->left) || below(atom->right))) return true;
    if (atom->kind == AtomKind::kMax) return below(atom->left) && below(atom->right);
  }
  if (const DimAtom* atom = SoleAtom(b)) {
    const auto above = [&](const Dim& side) { return ProveAtMost(a, side, steps_left); };
    if (atom->kind == AtomKind::kMax) return above(atom->left) || above(atom->right);
    if (atom->kind == AtomKind::kMin) return above(atom->left) && above(atom->right);
  }
  return false;
}

Dim Extreme(AtomKind kind, const Dim& a, const Dim& b) {
  const bool is_min = kind == AtomKind::kMin;
  if (AlwaysAtMost(a, b)) return is_min ? a : b;
  if (AlwaysAtMost(b, a)) return is_min ? b : a;
  if (a.ToString() < b.ToString()) return Extreme(kind, b, a);
  return Compound(kind, absl::StrCat(is_min ? "min(" : "max(", a, ",", b, ")"), a, b);
}

std::optional<int64_t> EvaluateAtom(const DimAtom& atom, const SymbolValues& values) {
  if (atom.kind == AtomKind::kOverflow) return std::nullopt;
  if (atom.kind == AtomKind::kSymbol) {
    const auto found = values.find(atom.text);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  }
  const std::optional<int64_t> a = atom.left.Evaluate(values);
  const std::optional<int64_t> b = atom.right.Evaluate(values);
  if (!a || !b) return std::nullopt;
  if (atom.kind == AtomKind::kFloorDiv) return FloorDivide(*a, *b);
  return atom.kind == AtomKind::kMin ? std::min(*a, *b) : std::max(*a, *b);
}

}  // namespace

namespace internal {

std::span<const DimTerm> DimAccess::Terms(const Dim& dim) {
  return dim.terms_ ? std::span(*dim.terms_) : std::span<const DimTerm>();
}

Dim DimAccess::Make(int64_t constant, std::vector<DimTerm> terms) {
  Dim dim = constant;
  if (!terms.empty()) dim.terms_ = std::make_shared<const std::vector<DimTerm>>(std::move(terms));
  return dim;
}

DimDivision DivideTerms(const Dim& dividend, const Dim& divisor) {
  DimDivision result{0, dividend};
  if (divisor == 0 || divisor.overflowed()) return result;
  const DimTerm lead = AllTerms(divisor).front();
  const auto divisible = [&](const DimTerm& term) {
    return term.coefficient != INT64_MIN && term.coefficient % lead.coefficient == 0 &&
           std::ranges::includes(term.factors, lead.factors, FactorLess);
  };
  for (size_t step = 0; step < kMaxTerms && !result.remainder.overflowed(); ++step) {
    const std::vector<DimTerm> terms = AllTerms(result.remainder);
    const auto term = std::ranges::find_if(terms, divisible);
    if (term == terms.end()) break;
    DimTerm part{term->coefficient / lead.coefficient, {}};
    std::ranges::set_difference(term->factors, lead.factors, std::back_inserter(part.factors),
                                FactorLess);
    const Dim multiple = SumOfTerms({std::move(part)});
    result = {result.quotient + multiple, result.remainder - multiple * divisor};
  }
  return result;
}

}  // namespace internal

Dim Dim::Symbol(std::string_view name) { return FromAtom({AtomKind::kSymbol, std::string(name)}); }

bool Dim::overflowed() const {
  const DimAtom* atom = SoleAtom(*this);
  return atom != nullptr && atom->kind == AtomKind::kOverflow;
}

std::optional<std::string_view> Dim::AsSymbol() const {
  const DimAtom* atom = SoleAtom(*this);
  if (atom == nullptr || atom->kind != AtomKind::kSymbol) return std::nullopt;
  return atom->text;
}

void Dim::CollectSymbols(std::set<std::string>& names) const {
  for (const DimTerm& term : TermsOf(*this)) {
    for (const Factor& factor : term.factors) {
      if (factor->kind == AtomKind::kSymbol) names.insert(factor->text);
      factor->left.CollectSymbols(names);
      factor->right.CollectSymbols(names);
    }
  }
}

std::optional<int64_t> Dim::Evaluate(const SymbolValues& values) const {
  int64_t sum = constant_;
  for (const DimTerm& term : TermsOf(*this)) {
    int64_t product = term.coefficient;
    for (const Factor& factor : term.factors) {
      const std::optional<int64_t> value = EvaluateAtom(*factor, values);
      if (!value || __builtin_mul_overflow(product, *value, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(sum, product, &sum)) return std::nullopt;
  }
  return sum;
}

Dim Dim::Substitute(const std::function<std::optional<Dim>(std::string_view)>& replacement) const {
  const auto substitute_atom = [&](const Factor& atom) {
    if (atom->kind == AtomKind::kOverflow) return Overflow();
    if (atom->kind == AtomKind::kSymbol) {
      const std::optional<Dim> value = replacement(atom->text);
      return value ? *value : DimAccess::Make(0, {{1, {atom}}});
    }
    const Dim a = atom->left.Substitute(replacement);
    const Dim b = atom->right.Substitute(replacement);
    return atom->kind == AtomKind::kFloorDiv ? FloorDiv(a, b) : Extreme(atom->kind, a, b);
  };
  Dim sum = constant_;
  for (const DimTerm& term : TermsOf(*this)) {
    Dim product = term.coefficient;
    for (const Factor& factor : term.factors) product *= substitute_atom(factor);
    sum += product;
  }
  return sum;
}

Dim Dim::Substitute(const SymbolValues& values) const {
  return Substitute([&](std::string_view name) -> std::optional<Dim> {
    const auto found = values.find(name);
    return found == values.end() ? std::nullopt : std::optional<Dim>(found->second);
  });
}

std::string Dim::ToString() const {
  std::string text;
  for (const DimTerm& term : TermsOf(*this)) {
    if (term.coefficient < 0 || !text.empty()) text += term.coefficient < 0 ? "-" : "+";
    if (std::abs(term.coefficient) != 1) absl::StrAppend(&text, std::abs(term.coefficient), "*");
    for (const Factor& factor : term.factors) absl::StrAppend(&text, factor->text, "*");
    text.pop_back();
  }
  if (constant_ != 0 || text.empty()) {
    absl::StrAppend(&text, constant_ > 0 && !text.empty() ? "+" : "", constant_);
  }
  return text;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  return a.terms_ == b.terms_ ||
         std::ranges::equal(TermsOf(a), TermsOf(b), [](const DimTerm& x, const DimTerm& y) {
           return x.coefficient == y.coefficient && SameMonomial(x, y);
         });
}

Dim& Dim::operator+=(const Dim& other) { return *this = *this + other; }
Dim& Dim::operator*=(const Dim& other) { return *this = *this * other; }

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t sum = 0;
    return __builtin_add_overflow(a.constant(), b.constant(), &sum) ? Overflow() : sum;
  }
  if (a.overflowed() || b.overflowed()) return Overflow();
  std::vector<DimTerm> terms = AllTerms(a);
  std::ranges::move(AllTerms(b), std::back_inserter(terms));
  return SumOfTerms(std::move(terms));
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.constant(), b.constant(), &product) ? Overflow() : product;
  }
  if (a.overflowed() || b.overflowed()) return Overflow();
  std::vector<DimTerm> terms;
  const std::vector<DimTerm> b_terms = AllTerms(b);
  for (const DimTerm& x : AllTerms(a)) {
    for (const DimTerm& y : b_terms) {
      DimTerm& term = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient))
        return Overflow();
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), FactorLess);
    }
  }
  return SumOfTerms(std::move(terms));
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (a.overflowed() || b.overflowed()) return Overflow();
  if (b == 0) return 0;
  if (b.is_constant() && a.is_constant()) {
    const std::optional<int64_t> quotient = FloorDivide(a.constant(), b.constant());
    return quotient ? *quotient : Overflow();
  }
  if (b.is_constant() && b.constant() < 0) return FloorDiv(-a, -b);
  const auto [quotient, remainder] = internal::DivideTerms(a, b);
  if (remainder == 0) return quotient;
  if (!b.is_constant()) return QuotientAtom(a, b);
  const int64_t whole = *FloorDivide(remainder.constant(), b.constant());
  return quotient + whole + DivideRemainder(remainder - b * whole, b.constant());
}

Dim CeilDiv(const Dim& a, const Dim& b) {
  if (!b.is_constant()) return FloorDiv(a + b - 1, b);
  // Adding the divisor first could overflow.
  return b == 0 ? 0 : FloorDiv(a + (b.constant() > 0 ? -1 : 1), b) + 1;
}

Dim FloorMod(const Dim& a, const Dim& b) { return a - b * FloorDiv(a, b); }
Dim Min(const Dim& a, const Dim& b) { return Extreme(AtomKind::kMin, a, b); }
Dim Max(const Dim& a, const Dim& b) { return Extreme(AtomKind::kMax, a, b); }

bool AlwaysAtMost(const Dim& a, const Dim& b) {
  int steps_left = kMaxProofSteps;
  return ProveAtMost(a, b, steps_left);
}

}  // namespace graphc
