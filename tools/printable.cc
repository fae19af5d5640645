#include "tools/printable.h"

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace graphc {
namespace {

struct Character {
  uint32_t code;
  size_t bytes;
};

std::optional<Character> FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t bytes = std::countl_one(lead);
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  uint32_t code = lead & (0x7f >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeastOfLength[bytes] || code > 0x10ffff || is_surrogate) return std::nullopt;
  return Character{code, bytes};
}

// The C0 and C1 controls, the line separators and the marks that change the writing direction.
bool IsControl(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string Escaped(std::string_view text, bool escape_controls) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = FirstCharacter(text);
    if (character && !(escape_controls && IsControl(character->code))) {
      result += text.substr(0, character->bytes);
      text.remove_prefix(character->bytes);
    } else {
      const auto byte = static_cast<uint8_t>(text[0]);
      result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace

std::string ValidUtf8(std::string_view text) { return Escaped(text, /*escape_controls=*/false); }

std::string Printable(std::string_view text) { return Escaped(text, /*escape_controls=*/true); }

}  // namespace graphc
