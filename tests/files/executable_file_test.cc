#include "codegen/executable_file.h"

#include <cstring>
#include <functional>
#include <tuple>

#include "catch2/catch_test_macros.hpp"
#include "tests/files/bytes.h"
#include "tests/support/support.h"
#include "xxhash.h"

namespace graphc {
namespace {

using Space = BufferRef::Space;

// Every field is set, but the code is not real. The file format_1.gcx holds it.
Executable SampleExecutable() {
  const Dim n = Dim::Symbol("n");
  const Launch first{.kernel = 1,
                     .buffers = {{Space::kArena, 2}, {Space::kInput, 0}, {Space::kWeight, 2}},
                     .rows = n,
                     .columns = CeilDiv(n, 6),
                     .row_weight = 3,
                     .column_weight = 4,
                     .cycles = 5 * n * n,
                     .scratch_bytes = 128,
                     .checks = {"gather"}};
  const Launch second{.buffers = {{Space::kOutput, 0}, {Space::kArena, 2}}, .rows = n};
  return {
      .architecture = "x86_64",
      .cpu_features = {"avx2", "fma"},
      .symbols = {"n"},
      .inputs = {{"x\xff", F32({n, 3})}},
      .unused_inputs = {"mask"},
      .outputs = {{"y", I64({})}},
      .requirements = {{n - 1, Requirement::Kind::kNonNegative, "too few"},
                       {FloorMod(n, 2), Requirement::Kind::kZero, "odd"}},
      .kernels = {{"a"}, {std::string("co\0de", 5), 4, 16}, {"c", 0, 4096}},
      .weights = {IntTensor(DType::kU8, {3}, {1, 2, 3}), Tensor(), F32Tensor({2, 1}, {0.5, -1})},
      .arena = {{64}, {4 * n, {0}}, {Max(n, 8), {1}}},
      .steps = {{"dense", "FusedMLP", {"a", "b"}, {first, second}, 48, {12}}, {"empty"}}};
}

auto FieldsOf(const Port& x) { return std::tie(x.name, x.type); }
auto FieldsOf(const Requirement& x) { return std::tie(x.value, x.kind, x.message); }
auto FieldsOf(const KernelCode& x) { return std::tie(x.bytes, x.entry, x.alignment); }
auto FieldsOf(const ArenaBuffer& x) { return std::tie(x.bytes, x.below); }
auto FieldsOf(const Launch& x) {
  return std::tie(x.kernel, x.buffers, x.rows, x.columns, x.row_weight, x.column_weight, x.cycles,
                  x.scratch_bytes, x.checks);
}
auto FieldsOf(const Step& x) {
  return std::tie(x.name, x.label, x.sources, x.block_rows, x.handover_row_bytes);
}

template <typename T>
bool SameFields(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b,
                            [](const T& x, const T& y) { return FieldsOf(x) == FieldsOf(y); });
}

void CheckIsSample(const Executable& actual) {
  const Executable expected = SampleExecutable();
  CHECK(actual.architecture == expected.architecture);
  CHECK(actual.cpu_features == expected.cpu_features);
  CHECK(actual.symbols == expected.symbols);
  CHECK(SameFields(actual.inputs, expected.inputs));
  CHECK(actual.unused_inputs == expected.unused_inputs);
  CHECK(SameFields(actual.outputs, expected.outputs));
  CHECK(SameFields(actual.requirements, expected.requirements));
  CHECK(SameFields(actual.kernels, expected.kernels));
  CHECK(actual.weights == expected.weights);
  CHECK(SameFields(actual.arena, expected.arena));
  REQUIRE(SameFields(actual.steps, expected.steps));
  CHECK(SameFields(actual.steps[0].launches, expected.steps[0].launches));
}

std::string GcxBytes(const Executable& executable) {
  const std::string path = TempPath("a.gcx");
  Must(SaveExecutable(executable, path));
  return ReadBytes(path);
}

absl::StatusOr<Executable> GcxFrom(std::string_view bytes) {
  static const std::string kPath = TempPath("a.gcx");
  WriteBytes(kPath, bytes);
  return LoadExecutable(kPath);
}

constexpr size_t kSummedFrom = 24;

std::string WithNewChecksum(std::string bytes) {
  const uint64_t checksum = XXH3_64bits(&bytes[kSummedFrom], bytes.size() - kSummedFrom);
  std::memcpy(&bytes[kSummedFrom - sizeof(checksum)], &checksum, sizeof(checksum));
  return bytes;
}

// This file stands for those that users have. Never write it again.
TEST_CASE("An executable of format version 1 still loads") {
  CheckIsSample(Must(LoadExecutable("tests/files/format_1.gcx")));
}

TEST_CASE("An executable comes back with its weights aligned and in place") {
  const std::string bytes = GcxBytes(SampleExecutable());
  const Executable loaded = Must(GcxFrom(bytes));
  CheckIsSample(loaded);
  CHECK(GcxBytes(loaded) == bytes);
  for (const Tensor& weight : loaded.weights) {
    CHECK(weight.is_shared());
    CHECK(reinterpret_cast<uintptr_t>(weight.data()) % kBufferAlignment == 0);
  }
  CHECK(loaded.weights[2].data() - loaded.weights[0].data() == kBufferAlignment);
  CHECK(Must(GcxFrom(GcxBytes({}))).steps.empty());
}

TEST_CASE("An executable is known by its name or its start") {
  const std::string path = FileHolding("a.bin", GcxBytes(SampleExecutable()));
  CHECK(IsExecutableFile(path));
  CHECK(IsExecutableFile("missing.GCX"));
  CHECK_FALSE(IsExecutableFile("tests/files/format_1.graph"));
  CHECK(SameFields(Must(LoadExecutablePorts(path)).outputs, SampleExecutable().outputs));
}

TEST_CASE("An executable that is cut, changed or newer is refused") {
  const std::string whole = GcxBytes(SampleExecutable());
  CheckFails(GcxFrom(""), {"a.gcx", "empty"});
  CheckFails(GcxFrom("some text"), {"not a graphc executable"});
  CheckFails(GcxFrom(whole + '\0'), {"longer"});
  std::string newer = whole;
  newer[8] = 2;
  CheckFails(GcxFrom(newer), {"format version 2", "newer"});
  for (size_t i = 0; i < whole.size(); ++i) {
    if (i > 0) CheckFails(GcxFrom(whole.substr(0, i)), {"cut off"});
    std::string flipped = whole;
    flipped[i] ^= 1 << i % 8;
    CheckFails(GcxFrom(flipped), {i < 40 ? "a.gcx" : "checksum"});
  }
}

TEST_CASE("Indices out of range are refused on saving and on loading") {
  // Each field is set to 99, or to another value that is valid.
  const std::tuple<std::function<void(Executable&, int)>, int, std::string_view> cases[] = {
      {[](Executable& e, int i) { e.steps[0].launches[0].kernel = i; }, 2, "no kernel 99"},
      {[](Executable& e, int i) { e.steps[0].launches[0].buffers[0].index = i; }, 1,
       "no buffer 99"},
      {[](Executable& e, int i) { e.steps[0].launches[0].buffers[2].index = i; }, 1,
       "no buffer 99"},
      {[](Executable& e, int i) { e.arena[2].below[0] = i; }, 0, "cannot lie on 99"},
      {[](Executable& e, int i) { e.kernels[1].entry = i; }, 3, "entry"},
      {[](Executable& e, int i) { e.kernels[1].alignment = i; }, 8, "alignment 99"},
  };
  const std::string whole = GcxBytes(SampleExecutable());
  for (const auto& [set, valid, cause] : cases) {
    Executable executable = SampleExecutable();
    set(executable, 99);
    const std::string path = FileHolding("a.gcx", "old");
    CheckFails(SaveExecutable(executable, path), {cause});
    CHECK(ReadBytes(path) == "old");

    // The one byte in which the two valid files differ is the field.
    set(executable, valid);
    std::string bytes = GcxBytes(executable);
    *std::mismatch(bytes.begin() + kSummedFrom, bytes.end(), whole.begin() + kSummedFrom).first =
        99;
    CheckFails(GcxFrom(WithNewChecksum(bytes)), {cause});
  }
  Executable executable = SampleExecutable();
  executable.steps[0].handover_row_bytes.clear();
  CheckFails(SaveExecutable(executable, TempPath("a.gcx")), {"step 'dense'", "hands nothing over"});
  executable = SampleExecutable();
  executable.arena[0].bytes = Dim(INT64_MAX) * 2;
  CheckFails(SaveExecutable(executable, TempPath("a.gcx")), {"overflow"});
}

TEST_CASE("Each check of the metadata works without the checksum's help") {
  const std::string whole = GcxBytes(SampleExecutable());
  std::string messages;
  for (size_t i = kSummedFrom; i < whole.size(); ++i) {
    std::string bytes = whole;
    bytes[i] ^= 0x71;
    messages += GcxFrom(WithNewChecksum(bytes)).status().message();
  }
  for (const char* cause : {"malformed", "out of place", "wrong size", "no element type",
                            "no buffer space", "no kind of requirement", "not a dimension"}) {
    INFO(cause);
    CHECK(messages.find(cause) != messages.npos);
  }
}

}  // namespace
}  // namespace graphc
