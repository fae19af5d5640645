// Kernels that walk one axis in order. The axes before it are the rows of the grid.
#include "codegen/cpu/emitters.h"
#include "codegen/elementwise.h"
#include "codegen/evaluator.h"

namespace graphc::loop {
namespace {

using RowBody = absl::FunctionRef<void(Kernel&, Evaluator&, const Index& row)>;

std::unique_ptr<Kernel> EmitRows(const EmitContext& context, int64_t axis, const Dim& cycles,
                                 RowBody body) {
  std::unique_ptr<Kernel> kernel = context.NewKernel();
  Evaluator evaluator(*kernel, context.target.f32_lanes());
  const Shape& shape = context.body.type({context.root()}).shape;
  const Shape outer(shape.begin(), shape.begin() + axis);
  kernel->launch.rows = ElementCount(outer);
  kernel->launch.cycles = cycles;
  kernel->code.For(kernel->RowBegin(), kernel->RowEnd(), [&](Expr row) {
    body(*kernel, evaluator, Delinearize(kernel->indexer.Name(row), outer));
  });
  return kernel;
}

// Visits every index of `shape` in order, with vectors along the last axis.
void ForEachVector(Kernel& kernel, const Shape& shape, int unit_lanes,
                   absl::FunctionRef<void(const Index&, int lanes, Mask)> body) {
  if (shape.empty()) return body({}, 1, std::nullopt);
  const Shape outer(shape.begin(), shape.end() - 1);
  const int lanes = LanesFor(shape.back(), unit_lanes, 2);
  kernel.ForEach(ElementCount(outer), [&](const Dim& row) {
    kernel.ForLanes(shape.back(), lanes, [&](const Dim& position, Mask mask) {
      body(Joined(Delinearize(row, outer), {position}), lanes, mask);
    });
  });
}

// Sorts one row of indices in place. Ties go by index, which makes a heap sort stable.
class HeapSort {
 public:
  HeapSort(Kernel& kernel, Evaluator& evaluator, const Node& node, Index row)
      : kernel_(kernel),
        code_(kernel.code),
        evaluator_(evaluator),
        node_(node),
        row_(std::move(row)) {}

  void Emit() {
    const Expr size = kernel_.Emit(node_.types[0].shape.back());
    const Expr parents = size >> 1;
    code_.For(code_.Int(0), size, [&](Expr i) { Put(i, i); });
    // The first steps build the heap. Each of the others moves its top behind it.
    code_.For(code_.Int(0), parents + size - 1, [&](Expr step) {
      const Expr building = step < parents;
      const Expr end = Select(building, size, size - 1 - (step - parents));
      code_.If(Not(building), [&] { Swap(code_.Int(0), end); });
      SiftDown(Select(building, parents - 1 - step, code_.Int(0)), end);
    });
  }

 private:
  Index At(Expr place) { return Joined(row_, {kernel_.indexer.Name(place)}); }
  Expr Get(Expr place) { return kernel_.Read(kernel_.Result(), At(place)); }
  void Put(Expr place, Expr value) { kernel_.Write(kernel_.Result(), At(place), value); }

  void Swap(Expr a, Expr b) {
    const Expr first = Get(a);
    Put(a, Get(b));
    Put(b, first);
  }

  Expr ComesBefore(Expr place_a, Expr place_b) {
    const Expr i = Get(place_a);
    const Expr j = Get(place_b);
    Expr a = evaluator_.EvaluateOnce(node_.inputs[0].node, At(i), std::nullopt);
    Expr b = evaluator_.EvaluateOnce(node_.inputs[0].node, At(j), std::nullopt);
    if (node_.attrs.GetBool("descending")) std::swap(a, b);
    const auto less = [](Expr x, Expr y) { return (x < y) | (IsNan(y) & Not(IsNan(x))); };
    return less(a, b) | (Not(less(b, a)) & (i < j));
  }

  void SiftDown(Expr start, Expr end) {
    const Variable parent(start);
    code_.For(code_.Int(0), end, [&](Expr) {
      const Expr left = parent.Get() * 2 + 1;
      code_.BreakIf(end <= left);
      const Expr right = Min(left + 1, end - 1);
      const Expr child = Select(ComesBefore(left, right), right, left);
      code_.BreakIf(ComesBefore(child, parent.Get()));
      Swap(parent.Get(), child);
      parent.Set(child);
    });
  }

  Kernel& kernel_;
  Function& code_;
  Evaluator& evaluator_;
  const Node& node_;
  Index row_;
};

}  // namespace

std::unique_ptr<Kernel> EmitScatterKernel(const EmitContext& context) {
  const Node& node = context.body.node(context.root());
  const int64_t axis = node.attrs.GetInt("axis");
  const Shape& updates = context.body.type(node.inputs[2]).shape;
  const auto slice = updates.end() - (node.types[0].rank() - axis - 1);
  const Shape choices(updates.begin() + axis, slice);
  const Prim combiner = CombinerOf(node);
  return EmitRows(context, axis, ElementCount(updates),
                  [&](Kernel& kernel, Evaluator& evaluator, const Index& row) {
                    kernel.ForEach(ElementCount(choices), [&](const Dim& choice) {
                      const auto update = [&](const Index& rest, int /*lanes*/, Mask mask) {
                        const Evaluator::Scope scope(evaluator);
                        const Index from = Joined(Joined(row, Delinearize(choice, choices)), rest);
                        const Index to = evaluator.GatheredIndex(node, from, mask);
                        Expr value = evaluator.Evaluate(node.inputs[2].node, from, mask);
                        if (combiner != Prim::kNone) {
                          value = Combine(combiner, kernel.Read(kernel.Result(), to, mask), value);
                        }
                        kernel.Write(kernel.Result(), to, value, mask);
                      };
                      ForEachVector(kernel, {slice, updates.end()}, context.target.f32_lanes(),
                                    update);
                    });
                  });
}

std::unique_ptr<Kernel> EmitCumReduceKernel(const EmitContext& context) {
  const Node& node = context.body.node(context.root());
  const int64_t axis = node.attrs.GetInt("axis");
  const TensorType& type = node.types[0];
  const Prim combiner = CombinerOf(node);
  return EmitRows(
      context, axis, ElementCount(type.shape),
      [&](Kernel& kernel, Evaluator& evaluator, const Index& row) {
        const auto scan = [&](const Index& rest, int lanes, Mask mask) {
          const Variable total(Splat(NeutralElement(kernel.code, combiner, type.dtype), lanes));
          kernel.ForEach(type.shape[axis], [&](const Dim& position) {
            const Index index = Joined(Joined(row, {position}), rest);
            const Expr element = evaluator.EvaluateOnce(node.inputs[0].node, index, mask);
            total.Set(Combine(combiner, total.Get(), element));
            kernel.Write(kernel.Result(), index, total.Get(), mask);
          });
        };
        ForEachVector(kernel, {type.shape.begin() + axis + 1, type.shape.end()},
                      context.target.f32_lanes(), scan);
      });
}

std::unique_ptr<Kernel> EmitArgSortKernel(const EmitContext& context) {
  constexpr int kCyclesPerElement = 100;
  const Node& node = context.body.node(context.root());
  const TensorType& type = node.types[0];
  return EmitRows(context, type.rank() - 1, ElementCount(type.shape) * kCyclesPerElement,
                  [&](Kernel& kernel, Evaluator& evaluator, const Index& row) {
                    HeapSort(kernel, evaluator, node, row).Emit();
                  });
}

}  // namespace graphc::loop
