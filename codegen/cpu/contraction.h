// Matrix products and convolutions as one problem: each row of the result is a sum, over `depth`
// steps, of an element of the left operand times a row of the weights. A convolution's rows are its
// output pixels, and it reads its input in place.
#ifndef GRAPHC_CODEGEN_CPU_CONTRACTION_H_
#define GRAPHC_CODEGEN_CPU_CONTRACTION_H_

#include "codegen/cpu/step_format.h"

namespace graphc::loop {

// One loop of the sum, and how many elements of the left operand a step passes.
struct DepthLoop {
  Dim extent;
  Dim stride;
};

// All that the register tile knows.
struct TileProblem {
  DType dtype;
  Shape row_shape;
  Dim group_columns;
  Dim depth;
  // Each column reads a channel of its own, so the left operand is loaded by the vector.
  bool depthwise = false;
  // With padding, a row has one pointer for each tap of the window, to a pixel or to zeros.
  // Otherwise it has one in all, and the taps are among `loops`.
  int64_t taps = 1;
  std::vector<DepthLoop> loops;
  // If set, the rows lie this many elements apart, and need no pointers of their own.
  std::optional<Dim> row_stride;
  // If set, the weights of one step lie this many elements after those of the last.
  std::optional<int64_t> weight_stride;
  // Whether one tile has all the rows, and waits for large weights rather than for arithmetic.
  bool streams_weights = false;
  // Set if the operands are narrower than the sums. `depth` and `loops` then count its steps.
  std::optional<StepFormat> narrow;

  StepFormat format() const { return narrow.value_or(StepFormat{dtype, dtype}); }
};

class Contraction : public TileProblem {
 public:
  Contraction(const Graph& body, Indexer& indexer);

  void UseFormat(const StepFormat& step);

  // The left operand's index for the first step of `tap` in a row. With padding it may lie outside.
  Index LeftIndex(const Index& batch, const Dim& row, const Dim& tap) const;
  // Its offset in the body's input `left_input`, which views may stand in front of.
  Dim LeftOffset(Index index) const;
  Index WeightIndex(const Index& batch, const Dim& step, const Dim& column) const;
  Index ProductIndex(const Index& batch, const Dim& row, const Dim& column) const;

  const Graph& body;
  int id;
  const Node& node;
  int left_input = -1;
  Shape left_strides;  // In that input, for each axis of the left operand.

  Shape batch_shape;   // Each batch has weights of its own.
  int64_t groups = 1;  // Each group of columns reads the left operand `group_stride` further on.
  Dim group_stride;
  bool padded = false;

 private:
  void DescribeMatMul();
  void DescribeConv();
  void AddLoop(const Dim& extent, const Dim& stride);
  const Shape& weight_shape() const { return body.type(node.inputs[1]).shape; }
};

// A longer epilogue is a loop over the tile, not a copy for each register.
bool HasShortEpilogue(const Graph& body);

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_CPU_CONTRACTION_H_
