// A .gcx with several levels of CPU, and one that must be compiled again.
#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <filesystem>

#include "codegen/cpu_info.h"
#include "ops/ops.h"
#include "ops/reference.h"
#include "ops/state.h"
#include "runtime/executable_source.h"
#include "runtime/session.h"
#include "tests/files/bytes.h"
#include "tests/support/support.h"
#include "xxhash.h"

namespace graphc {
namespace {

using Names = std::vector<std::string>;

const bool kIsX86 = HostArchitecture() == "x86_64";
const std::string kOwnLevel(kIsX86 ? kAvx2Feature : kNeonFeature);
const std::string kForeignLevel(kIsX86 ? kNeonFeature : kAvx2Feature);

struct Models {
  Value Weights(const Ints& sizes) { return b.Constant(RandomTensor(DType::kF32, sizes, rng)); }

  std::string Compiled(const Graph& graph, const CompileOptions& options = {}) {
    const std::string path = TempPath("a.gcx");
    Must(CompileToFile(graph, path, options));
    return path;
  }

  void CheckRuns(const std::string& path, const Graph& graph, const Ints& sizes) {
    const Tensor x = RandomTensor(DType::kF32, sizes, rng);
    CheckClose(Must(Must(Session::Load(path)).Run({{"x", x}})).at(0),
               Must(EvaluateGraph(graph, {&x, 1}))[0], 1e-4);
  }

  GraphBuilder b;
  std::mt19937 rng;
};

// The code's version is the only 1 whose change makes the code unreadable for that reason.
std::string FromAnotherRelease(const std::string& path) {
  const std::string whole = ReadBytes(path);
  std::string changed = TempPath("other.gcx");
  for (size_t at = whole.find('\1', 40); at != whole.npos; at = whole.find('\1', at + 1)) {
    std::string bytes = whole;
    bytes[at] = 77;
    const uint64_t checksum = XXH3_64bits(&bytes[24], bytes.size() - 24);
    std::memcpy(&bytes[16], &checksum, sizeof(checksum));
    WriteBytes(changed, bytes);
    if (absl::IsFailedPrecondition(LoadExecutable(changed).status()) && LoadKeptModel(changed).ok())
      return changed;
  }
  FAIL("no version was found");
  return "";
}

// The file stands for those that users have. Never write it again.
TEST_CASE("A .gcx of format version 2 runs, and gives back its graph") {
  // It computes x times the matrix w[i][j] = 32 * i + j, and has code for x86-64-v3 and neon.
  const std::string path = "tests/files/format_2.gcx";
  Floats row(20);
  row[3] = 1;
  row[19] = 2;
  Floats expected(32);
  for (int j = 0; j < 32; ++j) expected[j] = (32 * 3 + j) + 2 * (32 * 19 + j);
  const Tensor x = F32Tensor({1, 20}, row);
  CHECK(Must(Must(Session::Load(path)).Run({{"x", x}})).at(0) == F32Tensor({1, 32}, expected));
  CHECK(Must(EvaluateGraph(Must(LoadKeptModel(path)).graph, {&x, 1})).at(0) ==
        F32Tensor({1, 32}, expected));
}

TEST_CASE_METHOD(Models, "The loader takes the best level that runs, and levels share a table") {
  const Value rows = Gather(Weights({4096, 16}), Cast(Abs(b.Input("x", F32({5}))), DType::kI64));
  const Graph graph = Must(b.Build({Exp(rows)}));
  const std::string path = Compiled(graph, {.cpus = {CpuLevels().rbegin(), CpuLevels().rend()}});
  CHECK(std::filesystem::file_size(path) < 4096 * 16 * 4 * 5 / 4);
  const std::string best(*std::ranges::find_if(CpuLevels(), HostHasFeature));
  CHECK(Must(LoadExecutable(path)).cpu_features == Names{best});
  CheckRuns(path, graph, {5});
  setenv("GRAPHC_MAX_CPU", kOwnLevel.c_str(), 1);
  CHECK(Must(LoadExecutable(path)).cpu_features == Names{kOwnLevel});
  setenv("GRAPHC_MAX_CPU", "avx2", 1);
  CheckFails(Session::Load(path), {"GRAPHC_MAX_CPU is 'avx2'", "x86-64-v3"});
  CheckFails(Session::Create(graph), {"GRAPHC_MAX_CPU is 'avx2'", "x86-64-v3"});
  unsetenv("GRAPHC_MAX_CPU");

  CheckFails(Session::Load(path, {.compile = {.cpus = {kOwnLevel}}}), {"already compiled"});
  CheckFails(Session::Load(path, {.compile = {.precision = DType::kBF16}}), {"precision"});
  CheckFails(CompileToFile(graph, path, {.cpus = {"pentium"}}), {"pentium", "x86-64-v3"});
  CheckFails(CompileToFile(graph, path, {.target = Target::kCuda, .cpus = {"neon"}}), {"cuda"});
  CheckFails(Session::Create(graph, {.compile = {.cpus = {kForeignLevel}}}), {kForeignLevel});
  Must(Session::Create(graph, {.compile = {.cpus = {kForeignLevel, "Native"}}}));
}

TEST_CASE_METHOD(Models, "A file for another CPU is compiled again, and holds its weights once") {
  const Value image =
      Conv(b.Input("x", F32({Dim::Symbol("n"), 24, 6, 6})), Weights({40, 24, 5, 5}));
  const Value flat = Reshape(Relu(image), {image.dim(0), 160});
  const Graph graph = Must(b.Build({MatMul(flat, Transpose(Weights({200, 160}), {1, 0}))}));
  const std::string path = Compiled(graph, {.cpus = {kForeignLevel}});
  const std::string bytes = ReadBytes(path);
  CHECK_FALSE(SuitsHost(Must(LoadExecutable(path))));
  CheckRuns(path, graph, {3, 24, 6, 6});
  CHECK(ReadBytes(path) == bytes);
  CHECK(bytes.size() < (40 * 24 * 25 + 200 * 160) * 4 * 13 / 10);
  const Graph kept = Must(LoadKeptModel(path)).graph;
  CHECK(std::ranges::equal(kept.nodes(), graph.nodes(), {}, &Node::attrs, &Node::attrs));
}

TEST_CASE_METHOD(Models, "Weights into which a scale was folded are held once too") {
  const Graph graph =
      Must(b.Build({MatMul(b.Input("x", F32({2, 256})), Weights({256, 192})) * Weights({192})}));
  const std::string path = Compiled(graph, {.cpus = {kForeignLevel}});
  CHECK(std::filesystem::file_size(path) < 256 * 192 * 4 * 12 / 10);
  CheckRuns(path, graph, {2, 256});
}

TEST_CASE_METHOD(Models, "Quantised weights and their scales are held once") {
  const Value x = b.Input("x", F32({2, 384}));
  const Value codes = b.Constant(RandomTensor(DType::kI8, {384, 320}, rng));
  const Value pairs = b.Constant(RandomTensor(DType::kU8, {384, 160, 1}, rng));
  const Value halves =
      Concat({And(pairs, ScalarLike(pairs, 15)), ShiftRight(pairs, ScalarLike(pairs, 4))}, 2);
  const Value blocks =
      (Cast(Reshape(halves, {12, 32, 320}), DType::kF32) - 8) * Weights({12, 1, 320});
  const Value bytes = Cast(Cast(Abs(x) * 9, DType::kU8), DType::kI32);
  for (const Value y :
       {MatMul(x, Cast(codes, DType::kF32) * (Weights({320}) / 64)),
        MatMul(x, Reshape(blocks, {384, 320})), MatMul(bytes, Cast(codes, DType::kI32))}) {
    const Graph graph = Must(b.Build({y}));
    const std::string path = Compiled(graph, {.cpus = {kForeignLevel}});
    const Executable code = Must(LoadExecutable(path));
    size_t packed = 0;
    for (const Tensor& weight : code.weights) packed += weight.byte_size();
    CHECK(std::filesystem::file_size(path) < packed + (12 << 10));
    CheckRuns(path, graph, {2, 384});
  }
}

TEST_CASE_METHOD(Models, "Another release's file keeps its sizes, fetches, variables and checks") {
  const Value x = b.Input("x", F32({Dim::Symbol("n")}));
  b.Input("unused", F32({Dim::Symbol("n")}));
  const Value total = b.Variable("total", F32Tensor({}, {10}));
  b.Name(Assign(total, total + ReduceSum(Sqrt(x), {0})), "sum");
  const std::string path = FromAnotherRelease(
      Compiled(Must(b.Build({x})), {.dims = {{"n", 2}}, .fetches = {"sum"}, .check_nans = true}));
  CheckFails(LoadExecutable(path), {"another release"});
  const Session session = Must(Session::Load(path));
  const Tensor squares = F32Tensor({2}, {4, 9});
  CHECK(Must(session.Run({{"x", squares}, {"unused", squares}})).at(0) == F32Tensor({}, {15}));
  CHECK(Must(session.Run({{"x", squares}})).at(0) == F32Tensor({}, {20}));
  CheckFails(session.Run({{"x", F32Tensor({1}, {1})}}), {"f32[2]"});
  CheckFails(session.Run({{"x", F32Tensor({2}, {1, -1})}}), {"NaN"});
}

TEST_CASE_METHOD(Models, "A file with only foreign code says what it needs") {
  const Graph graph = Must(b.Build({-b.Input("x", F32({2}))}));
  const std::string path = Compiled(graph, {.cpus = {kForeignLevel}});
  Must(SaveExecutable(Must(LoadExecutable(path)), path));
  CheckFails(Session::Load(path), {path, kForeignLevel, "lacks"});
}

}  // namespace
}  // namespace graphc
