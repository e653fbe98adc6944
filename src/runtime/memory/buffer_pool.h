#pragma once

#include <deque>

#include "runtime/tensor.h"

namespace weft::runtime {

// Buffers for results, which callers and later stages hold for as long as they like. One that is let go comes back
// here, so that a steady run creates none.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  static constexpr uint64_t kMaxIdleBytes = 64U << 20U;

  explicit BufferPool(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  // The buffer may outlive the pool. Only a new one holds zeros.
  std::shared_ptr<Buffer> take(uint64_t size, bool needs_zeros = false);
  uint64_t created() const { return created_; }

 private:
  struct Return;

  void give_back(std::unique_ptr<Buffer> buffer);

  std::shared_ptr<Device> device_;
  std::deque<std::unique_ptr<Buffer>> idle_;  // Longest idle first.
  uint64_t idle_bytes_ = 0, created_ = 0;
};

}  // namespace weft::runtime
