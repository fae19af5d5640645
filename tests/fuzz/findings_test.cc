// Each file in findings/ once showed a fault. Its name is the fuzzer's, a dash and the fault.
#include <filesystem>

#include "catch2/catch_test_macros.hpp"
#include "tests/files/bytes.h"
#include "tests/fuzz/scratch.h"
#include "tests/support/support.h"

using FuzzTarget = int(const uint8_t* bytes, size_t size);
extern "C" FuzzTarget FuzzGcx, FuzzGraph, FuzzNpy, FuzzOnnx, FuzzSafetensors, FuzzTensorFlow;

namespace graphc {
namespace {

// What the error says. With no words, the file must be accepted.
const std::map<std::string, std::string_view> kRefusals = {
    {"graph-size_defined_twice", "'s.0' exists already"},
    {"onnx-long_loop_over_sequence", "16384, not 65536"},
    {"onnx-split_of_huge_input", "16384, not 9223372036854775807"},
    {"tensorflow-random_of_huge_rank", "rank 65535 is over 16"},
};

TEST_CASE("What the fuzzers found is refused or runs") {
  const std::map<std::string, FuzzTarget*> targets = {{"gcx", FuzzGcx},
                                                      {"graph", FuzzGraph},
                                                      {"npy", FuzzNpy},
                                                      {"onnx", FuzzOnnx},
                                                      {"safetensors", FuzzSafetensors},
                                                      {"tensorflow", FuzzTensorFlow}};
  const std::filesystem::path folder = "tests/fuzz/findings";
  CHECK(std::distance(std::filesystem::directory_iterator(folder), {}) == std::ssize(kRefusals));
  for (const auto& [name, refusal] : kRefusals) {
    CAPTURE(name);
    const std::string bytes = ReadBytes(folder / name);
    FuzzTarget* const target = targets.at(name.substr(0, name.find('-')));
    target(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    if (refusal.empty()) {
      CHECK(fuzz::TakeRefusal() == absl::OkStatus());
    } else {
      CheckFails(fuzz::TakeRefusal(), {refusal});
    }
  }
}

}  // namespace
}  // namespace graphc
