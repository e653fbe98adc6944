#include "base/text.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

TEST(Quote, GivesValidJsonForAnyBytes) {
  const std::pair<const char*, const char*> cases[] = {
      {"a\"b\\\n", R"("a\"b\\\u000a")"},           {"größe 東京 🙂", "\"größe 東京 🙂\""},
      {"\xe9t\xe9", R"("\ufffdt\ufffd")"},         {"\xc0\x80", R"("\ufffd\ufffd")"},
      {"\xed\xa0\x80", R"("\ufffd\ufffd\ufffd")"}, {"\xf0\x9f", R"("\ufffd\ufffd")"},
  };
  for (const auto& [text, quoted] : cases) EXPECT_EQ(quote(text), quoted);
}

}  // namespace
}  // namespace weft
