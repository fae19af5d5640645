// Plain file access for tests, which shares no code with what they test.
#ifndef GRAPHC_TESTS_FILES_BYTES_H_
#define GRAPHC_TESTS_FILES_BYTES_H_

#include <sys/resource.h>

#include <string>
#include <string_view>
#include <vector>

namespace graphc {

std::string ReadBytes(const std::string& path);
void WriteBytes(const std::string& path, std::string_view bytes);
// A new file in a new folder.
std::string FileHolding(std::string_view name, std::string_view bytes);
// The sorted names in the folder that holds `path`.
std::vector<std::string> NamesBeside(const std::string& path);

// A .npy file with this header, which is a Python dictionary.
std::string NpyBytes(std::string_view header, std::string_view data, int version = 1);

// While one exists, writing a file of more than `bytes` fails, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(size_t bytes);
  FileSizeLimit(const FileSizeLimit&) = delete;
  ~FileSizeLimit();

 private:
  rlimit before_{};
};

}  // namespace graphc

#endif  // GRAPHC_TESTS_FILES_BYTES_H_
