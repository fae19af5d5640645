// Builds a small convolutional network that tells vertical stripes from horizontal ones, saves it,
// loads it again, compiles it and runs it.
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "graph/graph_file.h"
#include "graph/status.h"
#include "ops/ops.h"
#include "ops/registry.h"
#include "runtime/session.h"

namespace graphc {
namespace {

constexpr int kSide = 8;

absl::StatusOr<Graph> BuildNetwork() {
  GraphBuilder b;
  const auto weights = [&](Ints sizes, const std::vector<float>& values) {
    return b.Constant(Tensor::FromValues(std::move(sizes), values));
  };
  // The batch size stays open, so one compilation serves any number of images.
  const Value images = b.Input("images", F32({Dim::Symbol("batch"), 1, kSide, kSide}));
  // One filter responds to a step from left to right, the other to one from top to bottom.
  const Value filters = weights({2, 1, 2, 2}, {-1, 1, -1, 1, -1, -1, 1, 1});
  const Value edges =
      b.Name(Relu(Conv(images, filters) + weights({2, 1, 1}, {-0.5, -0.5})), "edges");
  const Value strength = b.Name(ReduceMean(edges, {2, 3}), "strength");
  const Value hidden = Relu(MatMul(strength, weights({2, 2}, {1, -1, -1, 1})));
  const Value scores = b.Name(MatMul(hidden, weights({2, 2}, {3, -3, -3, 3})), "scores");
  return b.Build({b.Name(Softmax(scores), "probabilities")});
}

absl::StatusOr<Graph> SaveAndLoad(const Graph& graph) {
  std::error_code error;
  std::string folder = std::filesystem::temp_directory_path(error) / "graphc-XXXXXX";
  if (error || mkdtemp(folder.data()) == nullptr) return Invalid("cannot make a temporary folder");
  const std::string path = folder + "/stripes.graph";
  const absl::Status saved = SaveGraph(graph, path);
  absl::StatusOr<Graph> loaded = saved.ok() ? LoadGraph(path, BuiltinOps()) : saved;
  std::filesystem::remove_all(folder, error);
  return loaded;
}

// The first image has vertical stripes, and the second horizontal ones.
absl::StatusOr<Tensor> StripedImages() {
  std::vector<float> pixels;
  for (const bool vertical : {true, false}) {
    for (int row = 0; row < kSide; ++row) {
      for (int column = 0; column < kSide; ++column) {
        pixels.push_back(static_cast<float>((vertical ? column : row) % 2));
      }
    }
  }
  return Tensor::FromValues({2, 1, kSide, kSide}, pixels);
}

absl::Status PrintKernels(const Graph& graph) {
  GRAPHC_ASSIGN_OR_RETURN(const Graph optimized, OptimizedGraph(graph));
  std::printf("The %d nodes were fused into:\n", graph.node_count());
  for (const Node& node : optimized.nodes()) {
    if (node.subgraphs.empty()) continue;
    std::printf("  %-10s %s\n", node.attrs.GetString("label").c_str(),
                node.types[0].ToString().c_str());
  }
  return absl::OkStatus();
}

absl::Status Quickstart() {
  GRAPHC_ASSIGN_OR_RETURN(const Graph built, BuildNetwork());
  GRAPHC_ASSIGN_OR_RETURN(const Graph graph, SaveAndLoad(built));
  // Create compiles. A real program keeps the session and calls Run many times.
  GRAPHC_ASSIGN_OR_RETURN(const Session session, Session::Create(graph));
  GRAPHC_ASSIGN_OR_RETURN(const Tensor images, StripedImages());
  GRAPHC_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session.Run({{"images", images}}));

  const std::span<const float> probabilities = outputs[0].values<float>();
  for (size_t image = 0; image < 2; ++image) {
    std::printf("Image %zu: vertical %.3f, horizontal %.3f\n", image, probabilities[2 * image],
                probabilities[2 * image + 1]);
  }
  return PrintKernels(graph);
}

}  // namespace
}  // namespace graphc

int main() {
  const absl::Status status = graphc::Quickstart();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
