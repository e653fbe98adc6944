#include "runtime/buffer_pool.h"

#include <algorithm>

namespace weft::runtime {
namespace {

constexpr size_t kMaxIdleBuffers = 1024;

}  // namespace

std::shared_ptr<Buffer> BufferPool::take(uint64_t size) {
  std::unique_ptr<Buffer> buffer;
  const auto found = std::find_if(idle_.begin(), idle_.end(), [&](const auto& idle) { return idle->size() == size; });
  if (found != idle_.end()) {
    buffer = std::move(*found);
    idle_.erase(found);
    idle_bytes_ -= size;
  } else {
    buffer = std::make_unique<Buffer>(device_, size, BufferUsage::storage);
    ++created_;
  }
  return {buffer.release(), [home = weak_from_this()](Buffer* released) {
            std::unique_ptr<Buffer> owned(released);
            if (const auto pool = home.lock()) pool->give_back(std::move(owned));
          }};
}

void BufferPool::give_back(std::unique_ptr<Buffer> buffer) {
  idle_bytes_ += buffer->size();
  idle_.push_back(std::move(buffer));
  for (; idle_bytes_ > kMaxIdleBytes || idle_.size() > kMaxIdleBuffers; idle_.pop_front())
    idle_bytes_ -= idle_.front()->size();
}

}  // namespace weft::runtime
