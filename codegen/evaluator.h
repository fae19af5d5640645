// Writes the code for one element, or one vector of elements, of any value in a fused node. A view
// only changes the index that it hands to its operand, and a reduction is a loop of its own.
#ifndef GRAPHC_CODEGEN_EVALUATOR_H_
#define GRAPHC_CODEGEN_EVALUATOR_H_

#include "codegen/team.h"

namespace graphc::loop {

// The index in a view's operand of the element at `index` in the view.
Index OperandIndex(const Graph& graph, const Node& view, const Index& index);

// The id of the body's one contraction.
int ContractionIn(const Graph& body);
// For a convolution or its weight gradient: the index in x that `tap` reads for a pixel of y, and
// the axes along which that may lie outside.
Index UnderTap(const Node& conv, Index pixel, const Index& tap);
Ints PaddedSpatialAxes(const Node& conv);

// Whether a reduction feeds a broadcast, and so must be worked out ahead of each row.
bool SpreadsReduction(const Graph& body);
// Whether a Reduce combines elements that are neighbours in its operand.
bool ReducesAlongRows(const Graph& body, const Node& reduce);

class Evaluator {
 public:
  // `unit_lanes` is the number of f32 lanes in a register, or on a GPU the lanes of one load.
  Evaluator(Kernel& kernel, int unit_lanes) : kernel_(kernel), unit_lanes_(unit_lanes) {}

  // The value in register form: a scalar if it is the same in all lanes. At least one lane must be
  // on in `mask`. Results are remembered, so call it inside a Scope for each loop or branch.
  Expr Evaluate(int node, const Index& index, Mask mask);

  // What was evaluated while a Scope lived is forgotten when it ends.
  class Scope {
   public:
    explicit Scope(Evaluator& evaluator) : evaluator_(evaluator) {
      evaluator_.known_.emplace_back();
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { evaluator_.known_.pop_back(); }

   private:
    Evaluator& evaluator_;
  };

  // Evaluate in a Scope of its own.
  Expr EvaluateOnce(int node, const Index& index, Mask mask);
  // Says what a node is at any index, until the Scope ends.
  void Assume(int node, Expr value) { known_.back()[{node, "*"}] = value; }

  void AssumeAt(int node, const Index& index, Expr value) {
    known_.back()[{node, ShapeToString(index)}] = value;
  }

  // Writes the result where the body's contraction has `place`, from its `sum` there if that is
  // known.
  void FinishContraction(const Index& place, std::optional<Expr> sum, Mask mask);

  // Evaluates, ahead of a loop along the last axis of `node`, what is the same for the whole row.
  void HoistRowValues(int node, const Index& row);
  // Lets hoisting keep one costly value in the result's row, rather than compute it twice.
  void AllowStash() { stash_allowed_ = true; }

  // The operand of a Gather or Scatter at `index` of what is gathered. Checks the indices.
  Index GatheredIndex(const Node& node, const Index& index, Mask mask);

  // `node` at `index` in the lanes where that lies inside it along `axes`, and `outside` elsewhere.
  Expr EvaluateInside(int node, const Index& index, const Ints& axes, Expr outside, Mask mask);

  // On a GPU: who shares the reductions that are evaluated from now on. By default, nobody.
  void SetTeam(const Team& team) { team_ = team; }
  // The team's part of a Reduce, not rounded to its type.
  Expr ReduceOnGpu(const Node& node, const Index& index, Mask mask);

  // True once a reduction over adjacent elements was asked for several lanes, which is slow.
  bool reduced_across_rows() const { return reduced_across_rows_; }
  int reduction_count() const { return reduction_count_; }

 private:
  Expr Compute(int id, const Index& index, Mask mask);
  Expr ComputeDimValue(const Node& node, const Index& index);
  Expr ComputePad(const Node& node, const Index& index, Mask mask);
  Expr ComputeReduce(const Node& node, const Index& index, Mask mask);
  Expr ComputeWindowReduce(const Node& node, const Index& index, Mask mask);
  Expr ReduceAxes(const Node& node, std::span<const int64_t> axes, Index index, int axis_lanes,
                  int lanes, Mask mask);
  Expr ComputeWindowArgReduce(const Node& node, const Index& index, Mask mask);
  Expr ComputeWindowSpread(const Node& node, const Index& index, Mask mask);
  // Element by element, for a GPU whose libraries have declined it.
  Expr ComputeContraction(const Node& node, const Index& index, Mask mask);
  // Combines `term` over the team's share of `count` steps, then across the team.
  Expr TeamTotal(Prim combiner, Expr neutral, const Dim& count,
                 absl::FunctionRef<Expr(const Dim& step)> term);
  Expr ReducePieces(const Node& node, Index index);
  Expr CombineParts(const PartialResults& partial, const Index& index, Mask mask);
  // Loops over the window at `index`, with each cell's index in the operand and in the window.
  void ForEachCell(const Node& node, const Index& index,
                   absl::FunctionRef<void(const Index& place, const Index& cell)> body);
  std::vector<Expr> InsideTests(int node, const Index& index, const Ints& axes);
  // What `value` gives in the lanes where all `tests` hold, and `outside` elsewhere.
  Expr Guarded(const std::vector<Expr>& tests, Expr outside, Mask mask,
               absl::FunctionRef<Expr(Mask)> value);
  void Hoist(int id, const Index& row, std::set<int>& visited);
  void ConsiderStash(const Node& reduce);
  int LanesOf(const Index& index) const;

  Kernel& kernel_;
  int unit_lanes_;
  Team team_;
  std::vector<std::map<std::pair<int, std::string>, Expr>> known_{1};
  bool stash_allowed_ = false;
  int stash_node_ = -1;
  bool stash_filled_ = false;
  bool reduced_across_rows_ = false;
  int reduction_count_ = 0;
};

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_EVALUATOR_H_
