#include "kernels/tile_table.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "base/error.h"

namespace weft::kernels {
namespace {

constexpr std::string_view kBuiltIn =
#include "kernels/tile_table.inc"
    ;

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    parts.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return parts;
}

class Line {
 public:
  explicit Line(std::string text) : text_(std::move(text)), words_(split(text_.substr(0, text_.find('#')), " \t")) {}

  const std::vector<std::string>& words() const { return words_; }

  void require(bool holds, std::string_view rule) const {
    if (!holds) fail(ErrorKind::bad_input, "the tile table has the line {}, but {}", quote(text_), rule);
  }

  double number(size_t place) const {
    char* end = nullptr;
    const double value = std::strtod(words_[place].c_str(), &end);
    require(*end == '\0' && value >= 0 && value < 1e9, "its numbers must be between 0 and 1e9");
    return value;
  }

  int64_t size(size_t place) const {
    const double value = number(place);
    require(value <= 512 && value == std::floor(value) && std::has_single_bit(static_cast<uint32_t>(value)),
            "sizes must be powers of two, up to 512");
    return static_cast<int64_t>(value);
  }

 private:
  std::string text_;
  std::vector<std::string> words_;
};

ir::Tile read_tile(const Line& line) {
  line.require(line.words().size() == 11, "a tile is a kernel, six sizes and four costs");
  const ir::Tile tile{line.words()[0], line.size(1),   line.size(2),   line.size(3),   line.size(4),   line.size(5),
                      line.size(6),    line.number(7), line.number(8), line.number(9), line.number(10)};
  const bool has_matrices = tile.kernel == "matmul_matrix" || tile.kernel == "attention_matrix";
  line.require(has_matrices || tile.kernel == "matmul_tiled" || tile.kernel == "matmul_sliced",
               "no such kernel has tiles");
  const int64_t least = has_matrices ? 16 : 4;
  line.require(tile.rows >= tile.rows_each && tile.columns >= tile.columns_each && tile.step >= tile.unrolled &&
                   std::min({tile.rows_each, tile.columns_each, tile.unrolled}) >= least,
               "its sizes do not make a tile");
  return tile;
}

}  // namespace

ir::TileTable read_tile_table(std::string_view text, std::string_view vendor) {
  std::vector<ir::TileTable> classes;
  size_t chosen = 0;
  for (std::string& characters : split(text.empty() ? kBuiltIn : text, "\r\n")) {
    const Line line(std::move(characters));
    if (line.words().empty()) continue;
    if (line.words()[0] == "class") {
      line.require(line.words().size() == 3 && line.number(2) >= 1, "a class has a vendor and a number of units");
      if (line.words()[1] == vendor) chosen = classes.size();
      classes.push_back({static_cast<int64_t>(line.number(2)), {}});
    } else {
      line.require(!classes.empty(), "it must start with a class");
      classes.back().tiles.push_back(read_tile(line));
    }
  }
  if (classes.empty()) fail(ErrorKind::bad_input, "the tile table has no class");
  return classes[chosen];
}

}  // namespace weft::kernels
