// Each of these applies one kind of op, with random attributes, to a value of any shape.
#ifndef GRAPHC_TESTS_CODEGEN_RANDOM_OPS_H_
#define GRAPHC_TESTS_CODEGEN_RANDOM_OPS_H_

#include "tests/codegen/trial.h"

namespace graphc {

Value RandomView(Trial& t, Value x);
Value RandomPad(Trial& t, Value x);
// These need an axis.
Value RandomConcat(Trial& t, Value x);
Value RandomGather(Trial& t, Value x);
Value RandomScatter(Trial& t, Value x);
Value RandomReduce(Trial& t, Value x, Combiner combiner);
// These need a batch, channels and a spatial axis.
Value RandomPool(Trial& t, Value x, Layout layout);
// `outputs` is for each group, and the channels of `x` must be fixed.
Value RandomConv(Trial& t, Value x, Layout layout, int64_t groups, int64_t outputs);

Combiner RandomCombiner(Trial& t, DType dtype);
// Some of the axes, shrunk to 1.
Shape RandomBroadcastable(Trial& t, Shape shape);
// Draws sizes and a window that fit into `extents` once they are padded.
Window RandomWindow(Trial& t, const Shape& extents, Ints& sizes);

}  // namespace graphc

#endif  // GRAPHC_TESTS_CODEGEN_RANDOM_OPS_H_
