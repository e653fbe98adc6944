#pragma once

#include <list>
#include <map>
#include <set>

#include "plan/size_range.h"
#include "runtime/stage_value.h"
#include "runtime/variant.h"
#include "runtime/weights/weights.h"

namespace weft::runtime {

// A variant with its GPU objects: a flat list of dispatches that a run only has to submit.
class Replay {
 public:
  // Starts compiling the pipelines.
  Replay(Variant variant, Resources& resources, Weights& weights, const Buffers& arenas);

  // What the session knows of the plan's worth.
  struct Standing {
    // Like the call that it was made for, with no more data than planning needs.
    StageValues example;
    bool is_provisional = false;    // It was made for a guess, so any call may have a better one.
    bool is_irreplaceable = false;  // The plan that was wished for in its place has failed.
    bool wants_tuning = false, has_run = false;
  } standing;

  const std::shared_ptr<Device>& shared_device() const { return resources_.shared_device(); }
  const Variant& variant() const { return variant_; }
  const plan::MemoryLayout& layout() const { return layout_; }
  const plan::Launches& launches() const { return launches_; }
  std::span<const Dispatch> dispatches() const { return dispatches_; }
  const std::vector<int64_t>& symbols() const { return *symbols_; }

  bool is_ready_for(const std::vector<int64_t>& symbols) const {
    return is_bound_ && symbols_ == symbols && keeps_pace();
  }
  kernels::Schedules alternatives(size_t step);
  // Compiles one step again. The next `resize` plans afresh.
  void reschedule(size_t step, const kernels::Schedule& schedule);
  // Plans for these sizes. The bind groups survive unless a tensor has outgrown its place.
  void resize(std::vector<int64_t> symbols);
  // The arenas must be as large as the layout says, the weights loaded, and the pipelines settled.
  void bind();
  // Buffers of the caller's, by tensor.
  using Attachments = std::map<kernels::TensorId, std::shared_ptr<Buffer>>;
  // Whether a buffer can stand in for the tensor's place in the arenas.
  bool can_attach(kernels::TensorId tensor) const { return layout_.places[tensor].size() == 1; }
  // Notes the buffer that feeds an input, and says whether the run before had it too.
  bool note_feed(kernels::TensorId input, const Buffer& buffer) {
    return std::exchange(fed_serials_[input], buffer.serial()) == buffer.serial();
  }
  // For this run. Every cache needs one. The dispatches whose buffers have changed are then stale.
  void attach(const Attachments& buffers);
  // Binds those of the first so many dispatches that are stale. The GPU can start on them while the rest are bound.
  void refresh(size_t count);
  // Remembers this run's dispatches.
  void note_run();
  // Those that followed the last time that the dispatches were as they are now. Empty if they never were.
  std::span<const Dispatch> expected_dispatches() const;
  bool is_bound() const { return is_bound_; }
  void unbind();
  // About how much of the arenas the latest sizes need. The layout keeps the room that larger ones took.
  uint64_t used_bytes() const { return used_bytes_; }
  // Makes the next `resize` plan afresh.
  void forget_sizes();

  std::vector<BufferRange> segments(kernels::TensorId tensor) const;
  // Whether it is a decoder's step for a token.
  bool adds_fixed_entries() const;

 private:
  std::vector<uint64_t> wanted_room(std::vector<uint64_t> bytes, std::span<const int64_t> symbols);
  bool keeps_pace() const { return launches_.submission_limit == resources_.device().pace().submission_limit(); }
  void create_objects();
  void replan(std::span<const int64_t> symbols);
  void bind(size_t launch);

  Variant variant_;
  Resources& resources_;
  Weights& weights_;
  const Buffers& arenas_;
  std::vector<std::shared_ptr<Pipeline>> pipelines_;
  Resources::Constants constants_;
  struct Attached {
    uint64_t serial = 0;  // 0 if the tensor has no attachment.
    BufferRange range;
  };
  std::vector<Attached> attached_;  // By tensor.
  std::map<kernels::TensorId, uint64_t> fed_serials_;
  uint64_t planned_cache_bytes_ = 0, used_bytes_ = 0;

  std::optional<std::vector<int64_t>> symbols_;
  plan::MemoryLayout layout_;
  plan::Launches launches_;
  std::optional<plan::SizeRange> size_range_;  // Only where a run adds a fixed number of entries to caches.
  std::shared_ptr<Buffer> uniforms_;
  struct Bound {
    std::vector<uint64_t> serials;  // Of the attachments, by binding.
    BindGroup group;
  };
  std::vector<std::list<Bound>> bind_groups_;  // By launch, latest first.
  std::vector<Dispatch> dispatches_;
  std::list<std::vector<Dispatch>> history_;  // Latest first.
  std::set<size_t> stale_;
  bool is_bound_ = false;
};

}  // namespace weft::runtime
