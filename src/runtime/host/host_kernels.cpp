#include "runtime/host/host_kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "ir/evaluate.h"

namespace weft::runtime {
namespace {

using namespace ir;

Extents dense_strides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

// Calls visit(position in the result, position in the source) with the start of each row.
template <class Visit>
void for_each_row(const Strided& place, const HostTensor& source, Visit visit) {
  const int64_t length = place.shape.back();
  for (int64_t done = 0, count = element_count(place.shape); done < count; done += length) {
    int64_t first = place.start;
    int64_t row = done / length;
    for (size_t axis = place.shape.size() - 1; axis-- > 0; row /= place.shape[axis])
      first += row % place.shape[axis] * place.strides[axis];
    const int64_t last = first + (length - 1) * place.strides.back();
    expect(std::min(first, last) >= 0 && std::max(first, last) < source.size(), "a view within its input");
    visit(done, first);
  }
}

template <class Element>
void copy_rows(const HostTensor& source, const Strided& place, const HostTensor& result) {
  const auto length = static_cast<ptrdiff_t>(place.shape.back());
  const auto stride = static_cast<ptrdiff_t>(place.strides.back());
  for_each_row(place, source, [&](int64_t done, int64_t first) {
    const Element* from = reinterpret_cast<const Element*>(source.bytes().data()) + first;
    Element* to = reinterpret_cast<Element*>(result.bytes().data()) + done;
    if (stride == 1) {
      std::memcpy(to, from, length * sizeof(Element));
    } else {
      for (ptrdiff_t i = 0; i < length; ++i) to[i] = from[i * stride];
    }
  });
}

// Rises with the value. The two zeros are equal, and NaN is the largest.
uint32_t sort_key(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  const auto bits = std::bit_cast<uint32_t>(value == 0 ? 0.0F : value);
  return (bits >> 31U) != 0 ? ~bits : bits | 1U << 31U;
}

template <bool kLargest>
bool cannot_beat(float value, float bar) {
  return kLargest ? value <= bar : value >= bar;
}

// The first position from `at` whose value may beat `bar`. Nearly all of a long row is passed over here.
template <bool kLargest>
ptrdiff_t next_candidate(const float* row, ptrdiff_t stride, ptrdiff_t at, ptrdiff_t length, float bar) {
  // Without a branch inside, a block compiles to vector instructions.
  constexpr ptrdiff_t kBlock = 32;
  for (; stride == 1 && at + kBlock <= length; at += kBlock) {
    uint32_t beaten = 0;
    for (ptrdiff_t i = 0; i < kBlock; ++i) beaten += cannot_beat<kLargest>(row[at + i], bar) ? 1 : 0;
    if (beaten != kBlock) break;
  }
  while (at < length && cannot_beat<kLargest>(row[at * stride], bar)) ++at;
  return at;
}

// Fills `best` with the best elements, in order, each with its position in the low word. Of equals, the earlier wins.
template <bool kLargest>
void select(const float* row, ptrdiff_t stride, ptrdiff_t length, std::vector<uint64_t>& best) {
  const auto entry = [&](ptrdiff_t at) {
    const uint32_t key = sort_key(row[at * stride]);
    return uint64_t{kLargest ? ~key : key} << 32U | static_cast<uint64_t>(at);
  };
  for (ptrdiff_t at = 0; at < std::ssize(best); ++at) best[at] = entry(at);
  std::make_heap(best.begin(), best.end());
  for (ptrdiff_t at = std::ssize(best); at < length; ++at) {
    const float worst = row[static_cast<int32_t>(best.front()) * stride];
    at = next_candidate<kLargest>(row, stride, at, length, worst);
    if (at == length || entry(at) > best.front()) continue;
    std::pop_heap(best.begin(), best.end());
    best.back() = entry(at);
    std::push_heap(best.begin(), best.end());
  }
  std::sort_heap(best.begin(), best.end());
}

}  // namespace

Strided locate(const Node& node, std::span<const int64_t> symbols) {
  Strided place{evaluate(node.shape, symbols), {}};
  place.strides = dense_strides(place.shape);
  if (node.op == Op::view) {
    const Extents dense = dense_strides(evaluate(node.inputs[0]->shape, symbols));
    for (size_t axis = 0; axis < dense.size(); ++axis)
      place.start += node.offsets()[axis].evaluate(symbols) * dense[axis];
    for (int axis = 0; axis < node.rank(); ++axis)
      place.strides[axis] = node.view().axes[axis] < 0 ? 0 : node.view().steps[axis] * dense[node.view().axes[axis]];
  }
  if (place.shape.empty()) place.shape = place.strides = {1};
  return place;
}

HostTensor copy_strided(const HostTensor& source, const Strided& place) {
  const HostTensor result = HostTensor::uninitialized(source.dtype(), place.shape);
  const int bits = bit_width(source.dtype());
  const auto copy = bits == 8    ? copy_rows<uint8_t>
                    : bits == 16 ? copy_rows<uint16_t>
                    : bits == 32 ? copy_rows<uint32_t>
                                 : copy_rows<uint64_t>;
  copy(source, place, result);
  return result;
}

HostTensor sort_end(const HostTensor& source, const Strided& rows, SortEnd end) {
  HostTensor order = HostTensor::uninitialized(DType::i32, rows.shape);
  const auto length = static_cast<ptrdiff_t>(rows.shape.back());
  const auto stride = static_cast<ptrdiff_t>(rows.strides.back());
  std::vector<uint64_t> best(end.count);
  for_each_row(rows, source, [&](int64_t done, int64_t first) {
    const float* row = reinterpret_cast<const float*>(source.bytes().data()) + first;
    // A stable sort puts the later of two equals nearer the last place, so that end is sought backwards.
    if (end.is_last) {
      select<true>(row + (length - 1) * stride, -stride, length, best);
    } else {
      select<false>(row, stride, length, best);
    }
    const auto from_end = [&](int64_t at) { return end.is_last ? length - 1 - at : at; };
    for (int64_t rank = 0; rank < end.count; ++rank)
      order.set_integer(done + from_end(rank), from_end(static_cast<int32_t>(best[rank])));
  });
  return order;
}

}  // namespace weft::runtime
