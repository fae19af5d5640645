#include "tests/files/bytes.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "catch2/catch_test_macros.hpp"
#include "tests/support/support.h"

namespace graphc {

std::string ReadBytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) FAIL("cannot read " << path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void WriteBytes(const std::string& path, std::string_view bytes) {
  // Some file systems flush a file that is overwritten in place, which is slow.
  std::filesystem::remove(path);
  if (!(std::ofstream(path, std::ios::binary) << bytes)) FAIL("cannot write " << path);
}

std::string FileHolding(std::string_view name, std::string_view bytes) {
  std::string path = TempPath(name);
  WriteBytes(path, bytes);
  return path;
}

std::vector<std::string> NamesBeside(const std::string& path) {
  std::vector<std::string> names;
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string NpyBytes(std::string_view header, std::string_view data, int version) {
  std::string bytes = "\x93NUMPY";
  bytes += {static_cast<char>(version), 0, static_cast<char>(header.size() + 1), 0};
  if (version > 1) bytes += {0, 0};
  return bytes.append(header).append("\n").append(data);
}

FileSizeLimit::FileSizeLimit(size_t bytes) {
  std::signal(SIGXFSZ, SIG_IGN);
  getrlimit(RLIMIT_FSIZE, &before_);
  const rlimit limit{bytes, before_.rlim_max};
  setrlimit(RLIMIT_FSIZE, &limit);
}

FileSizeLimit::~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

}  // namespace graphc
