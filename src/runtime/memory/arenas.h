#pragma once

#include "runtime/memory/resources.h"

namespace weft::runtime {

// A session's scratch memory. Nothing in it outlasts a run, so the sessions of one device use the same buffers, each
// as large as any of them needs. Only sessions that run at the same time get different ones.
class Arenas {
 public:
  // Keeps other sessions out of the buffers.
  using Lease = std::unique_ptr<bool, void (*)(bool*)>;

  // `on_move` is called when buffers that the session may have bound are replaced.
  Arenas(Resources& resources, std::function<void()> on_move);
  Arenas(const Arenas&) = delete;
  Arenas& operator=(const Arenas&) = delete;
  ~Arenas();

  const Buffers& buffers() const { return buffers_; }
  Lease lease();
  // The bytes that the session would hold after `grow`.
  uint64_t bytes_with(const std::vector<uint64_t>& sizes) const;
  // Needs the lease.
  void grow(const std::vector<uint64_t>& sizes);
  // Frees what no other session needs.
  void shrink();
  // After a device error, which may have left any of the buffers invalid.
  void discard();

 private:
  struct Set {
    Buffers buffers;
    bool is_leased = false;
  };

  std::vector<Arenas*> sharers() const;
  void trim();
  void publish();

  Resources& resources_;
  std::function<void()> on_move_;
  std::shared_ptr<Set> set_;
  std::vector<uint64_t> needs_;
  Buffers buffers_;  // The first of the set's.
};

}  // namespace weft::runtime
