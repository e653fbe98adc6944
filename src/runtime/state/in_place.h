#pragma once

#include "runtime/collector.h"

// Which tensors kernels bind in the caller's buffers, and so are not copied to the arenas and back. A buffer needs bind
// groups of its own, which cost more than a copy, so this is only for those that will come again.
namespace weft::runtime {

// For the results that the next run reads. They cannot overwrite the states before them, which the caller may keep.
Replay::Attachments buffers_for_next_run(const Replay& replay, std::span<const Destination> destinations,
                                         Resources& resources);

// True of such a result, and of a large input that stays from run to run, as an encoder's keys do.
bool is_read_in_place(Replay& replay, kernels::TensorId input, const Tensor& fed);

}  // namespace weft::runtime
