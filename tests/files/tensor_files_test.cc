#include "absl/strings/str_cat.h"
#include "catch2/catch_test_macros.hpp"
#include "graph/npy.h"
#include "graph/safetensors.h"
#include "tests/files/bytes.h"
#include "tests/support/support.h"

namespace graphc {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

std::string NpyDict(std::string_view descr, std::string_view shape, bool fortran = false) {
  return absl::StrCat("{'descr': '", descr, "', 'fortran_order': ", fortran ? "True" : "False",
                      ", 'shape': ", shape, ", }");
}

absl::StatusOr<Tensor> NpyFrom(std::string_view bytes) {
  return LoadNpy(FileHolding("a.npy", bytes));
}

TEST_CASE("npy: every version, order and byte order is read") {
  const std::pair<std::string, Tensor> cases[] = {
      {NpyBytes(NpyDict("<f4", "(2,)"), "\0\0\x80\x3f\0\0\0\xc0"sv), F32Tensor({2}, {1, -2})},
      {NpyBytes(NpyDict(">f4", "(2,)"), "\x3f\x80\0\0\xc0\0\0\0"sv, 2), F32Tensor({2}, {1, -2})},
      {NpyBytes(NpyDict(">f2", "()"), "\x3e\0"sv, 3), MakeTensor(DType::kF16, {}, {1.5})},
      {NpyBytes(NpyDict("<i8", "(3, 0)", true), ""), IntTensor(DType::kI64, {3, 0}, {})},
      {NpyBytes(NpyDict("|b1", "(3,)"), "\0\1\xff"sv), IntTensor(DType::kBool, {3}, {0, 1, 1})},
      {NpyBytes(NpyDict(">i2", "(2, 2)", true), "\0\1\0\3\0\2\xff\xfc"sv),
       IntTensor(DType::kI16, {2, 2}, {1, 2, 3, -4})},
      // Element (i, j, k) of a Fortran array lies at i + 2j + 6k.
      {NpyBytes(NpyDict("|u1", "(2, 3, 2)", true), "\0\1\2\3\4\5\6\7\10\11\12\13"sv),
       IntTensor(DType::kU8, {2, 3, 2}, {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11})},
      {NpyBytes(R"({"shape":(1L,1L),"fortran_order":False,"descr":"i1"})", "\xff"),
       IntTensor(DType::kI8, {1, 1}, {-1})},
  };
  for (const auto& [bytes, expected] : cases) {
    INFO(expected.type().ToString());
    CHECK(Must(NpyFrom(bytes)) == expected);
  }
}

TEST_CASE("npy: a small array is written as NumPy writes it") {
  const std::string path = TempPath("a.npy");
  Must(SaveNpy(IntTensor(DType::kI16, {2}, {1, -2}), path));
  std::string header = NpyDict("<i2", "(2,)");
  header.resize(117, ' ');
  CHECK(ReadBytes(path) == NpyBytes(header, "\1\0\xfe\xff"sv));
}

TEST_CASE("npy: every type comes back, and bf16 as f32") {
  std::mt19937 rng(1);
  for (int i = 0; i < kDTypeCount; ++i) {
    for (const Ints& sizes : {Ints{}, Ints{0, 2}, Ints{3, 1, 2}}) {
      const Tensor tensor = RandomTensor(static_cast<DType>(i), sizes, rng);
      const std::string path = TempPath("a.npy");
      Must(SaveNpy(tensor, path));
      const bool widened = tensor.dtype() == DType::kBF16;
      CHECK(Must(LoadNpy(path)) == (widened ? F32Tensor(sizes, tensor.ToDoubles()) : tensor));
    }
  }
}

TEST_CASE("npy: bad files are refused with the cause") {
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "empty"},
      {"PK\3\4 an archive", "not a .npy"},
      {NpyBytes(NpyDict("<f4", "()"), "1234", 4), "version 4.0"},
      {NpyBytes(NpyDict("<c8", "()"), "12345678"), "'<c8' is not supported"},
      {NpyBytes(NpyDict("|O", "()"), "pickle"), "'|O' is not supported"},
      {NpyBytes(NpyDict("", "()"), ""), "'' is not supported"},
      {NpyBytes("{'descr': [('a', '<f4')], }", ""), "structured"},
      {NpyBytes("{'descr': '<f4', 'shape': ()}", "1234"), "header is damaged"},
      {NpyBytes(NpyDict("<f4", "(1 1)"), "1234"), "header is damaged"},
      {NpyBytes(NpyDict("<f4", "(99999999999999999999,)"), ""), "header is damaged"},
      {NpyBytes(NpyDict("<f4", "(-1,)"), ""), "negative"},
      {NpyBytes(NpyDict("<f4", "(4294967296, 4294967296)"), ""), "too large"},
      {NpyBytes(NpyDict("<f4", "(100000000000,)"), ""), "cut off"},
      {NpyBytes(NpyDict("<f4", "()"), "12345"), "there are 5"},
  };
  for (const auto& [bytes, cause] : cases) CheckFails(NpyFrom(bytes), {"a.npy", cause});
  const std::string whole = NpyBytes(NpyDict("<f4", "(2,)"), "12345678", 2);
  for (size_t size = 1; size < whole.size(); ++size) {
    CheckFails(NpyFrom(whole.substr(0, size)), {"cut off"});
  }
}

absl::StatusOr<NamedTensors> SafetensorsFrom(std::string_view table, std::string_view data) {
  std::string size(8, '\0');
  size[0] = static_cast<char>(table.size());
  return LoadSafetensors(FileHolding("a.safetensors", absl::StrCat(size, table, data)));
}

TEST_CASE("safetensors: a file with metadata and unaligned tensors is read") {
  const NamedTensors tensors = Must(SafetensorsFrom(
      R"({"__metadata__":{"by":"hand"},"b":{"dtype":"BOOL","shape":[],"data_offsets":[0,1]},)"
      R"("w":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]}} )",
      "\7\x80\x3f\0\xc0"sv));
  CHECK(tensors == NamedTensors{{"b", IntTensor(DType::kBool, {}, {1})},
                                {"w", MakeTensor(DType::kBF16, {1, 2}, {1, -2})}});
}

TEST_CASE("safetensors: every type comes back without a copy, and no cut file does") {
  std::mt19937 rng(2);
  NamedTensors tensors = {{"empty", Tensor()}};
  for (int i = 0; i < kDTypeCount; ++i) {
    tensors[absl::StrCat("\"é", i)] = RandomTensor(static_cast<DType>(i), {3}, rng);
  }
  const std::string path = TempPath("a.safetensors");
  Must(SaveSafetensors(tensors, path));
  const NamedTensors loaded = Must(LoadSafetensors(path));
  CHECK(loaded == tensors);
  for (const auto& [name, tensor] : loaded) CHECK(tensor.is_shared());

  const std::string whole = ReadBytes(path);
  for (size_t size = 1; size < whole.size(); ++size) {
    WriteBytes(path, whole.substr(0, size));
    CheckFails(LoadSafetensors(path), {"cut off"});
  }
}

TEST_CASE("safetensors: bad tables and names are refused with the cause") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {R"({"w":)", "not a JSON object"},
      {R"({"w":3})", "tensor 'w'"},
      {R"({"w":{"dtype":"U8","shape":[-2],"data_offsets":[0,2]}})", "damaged"},
      {R"({"w":{"dtype":"U8","shape":[2],"data_offsets":[2,0]}})", "damaged"},
      {R"({"w":{"dtype":"F8_E5M2","shape":[2],"data_offsets":[0,2]}})", "'F8_E5M2'"},
      {R"({"w":{"dtype":"U8","shape":[3],"data_offsets":[0,2]}})", "takes 3 bytes"},
      {R"({"w":{"dtype":"U8","shape":[1],"data_offsets":[1,2]}})", "gap"},
      {R"({"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})", "after its last tensor"},
  };
  for (const auto& [table, cause] : cases) CheckFails(SafetensorsFrom(table, "ab"), {cause});
  for (const char* name : {"__metadata__", "a\xff"}) {
    CheckFails(SaveSafetensors({{name, Tensor()}}, TempPath("a")), {"cannot hold the name"});
  }
}

}  // namespace
}  // namespace graphc
