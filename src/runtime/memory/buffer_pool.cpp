#include "runtime/memory/buffer_pool.h"

#include <algorithm>
#include <utility>

namespace weft::runtime {
namespace {

constexpr size_t kMaxIdleBuffers = 1024;

}  // namespace

struct BufferPool::Return {
  void operator()(Buffer* released) const {
    std::unique_ptr<Buffer> owned(released);
    if (const auto pool = home.lock(); pool && owned->may_be_reused) pool->give_back(std::move(owned));
  }

  std::weak_ptr<BufferPool> home;
};

std::shared_ptr<Buffer> BufferPool::take(uint64_t size, bool needs_zeros, size_t ring) {
  if (ring != 0) most_idle_bytes_ += size - std::exchange(ring_sizes_[ring], size);
  std::unique_ptr<Buffer> buffer;
  // The latest to come back, so that as few as possible take turns.
  const auto suits = [&](const auto& idle) { return idle->size() == size && idle->ring == ring; };
  const auto found = std::find_if(idle_.rbegin(), idle_.rend(), suits);
  if (found != idle_.rend() && !needs_zeros) {
    buffer = std::move(*found);
    idle_.erase(std::prev(found.base()));
    idle_bytes_ -= size;
  } else {
    buffer = std::make_unique<Buffer>(device_, size, BufferUsage::storage);
    buffer->ring = ring;
    ++created_;
  }
  return {buffer.release(), Return{weak_from_this()}};
}

void BufferPool::give_back(std::unique_ptr<Buffer> buffer) {
  idle_bytes_ += buffer->size();
  idle_.push_back(std::move(buffer));
  for (; idle_bytes_ > most_idle_bytes_ || idle_.size() > kMaxIdleBuffers; idle_.pop_front())
    idle_bytes_ -= idle_.front()->size();
}

}  // namespace weft::runtime
