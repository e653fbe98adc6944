#include "cli/npy.h"

#include <algorithm>
#include <charconv>

#include "base/math.h"
#include "cli/io.h"

namespace weft::cli {
namespace {

using ir::DType;
using ir::HostTensor;

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  DType dtype;
  std::string_view code;
};

constexpr TypeCode kTypeCodes[] = {
    {DType::f16, "f2"}, {DType::f32, "f4"}, {DType::f64, "f8"}, {DType::boolean, "b1"},
    {DType::i8, "i1"},  {DType::i16, "i2"}, {DType::i32, "i4"}, {DType::i64, "i8"},
    {DType::u8, "u1"},  {DType::u16, "u2"}, {DType::u32, "u4"}, {DType::u64, "u8"},
};

struct Header {
  DType dtype;
  bool big_endian;
  bool fortran_order;
  ir::Extents shape;
};

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is a Python dictionary. This gives its text from the value of `key` on.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t place = dictionary.find(key);
  if (place == std::string_view::npos) bad_usage("its header lacks '{}'", key);
  dictionary.remove_prefix(place + key.size());
  skip(dictionary, "'\": \t");
  return dictionary;
}

DType parse_dtype(std::string_view text) {
  const std::string_view written = text.substr(0, text.find_first_of("'\""));
  std::string_view code = written;
  skip(code, "<>|=");
  const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (found == std::end(kTypeCodes)) {
    bad_usage("its element type {} is not supported; save booleans, integers or real numbers", quote(written));
  }
  return found->dtype;
}

ir::Extents parse_shape(std::string_view text) {
  if (!text.starts_with('(')) bad_usage("its shape is malformed");
  ir::Extents shape;
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {  // Python 2 wrote sizes as 3L.
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) bad_usage("its shape is malformed");
    if (shape.size() > ir::kMaxRank) bad_usage("it has more than {} axes", ir::kMaxRank);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

std::string_view take(std::string_view& file, uint64_t count) {
  if (file.size() < count) bad_usage("it is cut short");
  const std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view& file) {
  if (file.starts_with("PK")) bad_usage("it is a .npz archive; save each array by itself with numpy.save");
  if (!file.starts_with(kMagic)) bad_usage("it is not a .npy file; save the array with numpy.save");
  const int version = static_cast<unsigned char>(take(file, kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) bad_usage("its format version, {}, is unknown", version);
  uint32_t length = 0;
  std::ranges::copy(take(file, version == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  const std::string_view dictionary = take(file, length);
  const std::string_view type = value_of(dictionary, "descr");
  return {parse_dtype(type), type.starts_with('>'), value_of(dictionary, "fortran_order").starts_with("True"),
          parse_shape(value_of(dictionary, "shape"))};
}

void swap_bytes(const HostTensor& tensor) {
  const int width = ir::bit_width(tensor.dtype()) / 8;
  std::byte* element = tensor.bytes().data();
  for (int64_t i = 0; i < tensor.size(); ++i, element += width) std::reverse(element, element + width);
}

HostTensor from_fortran_order(const HostTensor& stored) {
  HostTensor tensor(stored.dtype(), stored.shape());
  for (int64_t source = 0; source < stored.size(); ++source) {
    int64_t target = 0;
    int64_t rest = source;
    for (const int64_t extent : stored.shape()) {
      target = target * extent + rest % extent;
      rest /= extent;
    }
    tensor.set_bits(target, stored.bits(source));
  }
  return tensor;
}

}  // namespace

DType npy_dtype(DType dtype) {
  if (std::ranges::count(kTypeCodes, dtype, &TypeCode::dtype) != 0) return dtype;
  return ir::is_float(dtype) ? DType::f32 : ir::is_signed(dtype) ? DType::i8 : DType::u8;
}

HostTensor converted(const HostTensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  HostTensor result(dtype, tensor.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) result.set_real(i, tensor.real(i));
  return result;
}

HostTensor parse_npy(std::span<const std::byte> file) {
  std::string_view rest(reinterpret_cast<const char*>(file.data()), file.size());
  const Header header = take_header(rest);
  const std::string_view data = take(rest, ir::byte_size(header.dtype, ir::element_count(header.shape)));
  const HostTensor tensor = HostTensor::uninitialized(header.dtype, header.shape);
  std::ranges::copy(data, reinterpret_cast<char*>(tensor.bytes().data()));
  if (header.big_endian) swap_bytes(tensor);
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

HostTensor read_npy(const std::string& path) {
  const std::vector<std::byte> file = read_file(path);
  try {
    return parse_npy(file);
  } catch (const Error& error) {
    bad_usage("cannot read {}: {}", quote(path), error.what());
  }
}

void write_npy(const std::string& path, const HostTensor& tensor) {
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  const HostTensor stored = converted(tensor, npy_dtype(tensor.dtype()));
  const std::string_view code = std::ranges::find(kTypeCodes, stored.dtype(), &TypeCode::dtype)->code;
  std::string dictionary =
      format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", code.ends_with('1') ? '|' : '<', code,
             join(stored.shape(), ", "), stored.shape().size() == 1 ? "," : "");
  dictionary.resize(round_up(kPrefixBytes + dictionary.size() + 1, kAlignment) - kPrefixBytes, ' ');
  dictionary.back() = '\n';

  std::string header(kMagic);
  header += {1, 0, static_cast<char>(dictionary.size() % 256), static_cast<char>(dictionary.size() / 256)};
  header += dictionary;
  write_file(path, {std::as_bytes(std::span(header)), stored.bytes()});
}

}  // namespace weft::cli
