#include "cli/npy.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace weft::cli {
namespace {

std::string npy_file(const std::string& type, const std::string& shape, const std::string& data) {
  const std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + "}\n";
  return "\x93NUMPY" + std::string{1, 0, static_cast<char>(header.size()), 0} + header + data;
}

ir::HostTensor parse(std::string_view file) { return parse_npy(std::as_bytes(std::span(file))); }

TEST(Npy, ReadsScalarsEmptyArraysAndOldSizes) {
  EXPECT_EQ(parse(npy_file(">i2", "()", "\1\2")).integer(0), 0x102);
  EXPECT_EQ(parse(npy_file("<f4", "(0, 3)", "")).shape(), (ir::Extents{0, 3}));
  EXPECT_EQ(parse(npy_file("|u1", "(1L, 2L)", "ab")).shape(), (ir::Extents{1, 2}));
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string file = npy_file("<u2", "(2,)", "abcd");
  EXPECT_EQ(parse(file).size(), 2);
  for (size_t size = 0; size < file.size(); ++size) EXPECT_THROW(parse(file.substr(0, size)), Error) << size;
}

TEST(Npy, RefusesBadShapesBeforeAllocating) {
  for (const char* shape : {"(-1,)", "(2", "2", "(a,)", "(1000000000000,)", "(4294967296, 4294967296)"}) {
    EXPECT_THROW(parse(npy_file("<f4", shape, "abcdefgh")), Error) << shape;
  }
}

}  // namespace
}  // namespace weft::cli
