#pragma once

#include <deque>
#include <map>

#include "runtime/tensor.h"

namespace weft::runtime {

// Buffers for results, which callers and later stages hold for as long as they like. One that is let go comes back
// here, so that a steady run creates none.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  static constexpr uint64_t kMaxIdleBytes = 64U << 20U;

  explicit BufferPool(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  // The buffer may outlive the pool. Only a new one holds zeros. Each of Buffer's rings keeps to its own.
  std::shared_ptr<Buffer> take(uint64_t size, bool needs_zeros = false, size_t ring = 0);
  uint64_t created() const { return created_; }

 private:
  struct Return;

  void give_back(std::unique_ptr<Buffer> buffer);

  std::shared_ptr<Device> device_;
  std::deque<std::unique_ptr<Buffer>> idle_;  // Longest idle first.
  std::map<size_t, uint64_t> ring_sizes_;     // Of the latest buffer of each. So much more may be idle.
  uint64_t idle_bytes_ = 0, most_idle_bytes_ = kMaxIdleBytes, created_ = 0;
};

}  // namespace weft::runtime
