#pragma once

#include <webgpu.h>
#include <wgpu.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace weft::native {

struct Release {
  void operator()(WGPUAdapter adapter) const { wgpuAdapterRelease(adapter); }
  void operator()(WGPUBindGroup group) const { wgpuBindGroupRelease(group); }
  void operator()(WGPUBindGroupLayout layout) const { wgpuBindGroupLayoutRelease(layout); }
  void operator()(WGPUBuffer buffer) const { wgpuBufferRelease(buffer); }
  void operator()(WGPUCommandBuffer commands) const { wgpuCommandBufferRelease(commands); }
  void operator()(WGPUCommandEncoder encoder) const { wgpuCommandEncoderRelease(encoder); }
  void operator()(WGPUComputePassEncoder pass) const { wgpuComputePassEncoderRelease(pass); }
  void operator()(WGPUComputePipeline pipeline) const { wgpuComputePipelineRelease(pipeline); }
  void operator()(WGPUDevice device) const { wgpuDeviceRelease(device); }
  void operator()(WGPUInstance instance) const { wgpuInstanceRelease(instance); }
  void operator()(WGPUPipelineLayout layout) const { wgpuPipelineLayoutRelease(layout); }
  void operator()(WGPUQuerySet queries) const { wgpuQuerySetRelease(queries); }
  void operator()(WGPUQueue queue) const { wgpuQueueRelease(queue); }
  void operator()(WGPUShaderModule shader) const { wgpuShaderModuleRelease(shader); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

template <class Handle>
Owned<Handle> own(Handle handle) {
  return Owned<Handle>(handle);
}

inline WGPUStringView to_view(std::string_view text) { return {text.data(), text.size()}; }

inline std::string to_string(WGPUStringView view) {
  if (view.data == nullptr) return "";
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

// Gives objects small numbers, from 1, and reuses the numbers of those removed.
template <class Object>
class HandleTable {
 public:
  uint32_t add(Object object) {
    if (free_.empty()) {
      objects_.push_back(std::move(object));
      return static_cast<uint32_t>(objects_.size());
    }
    const uint32_t id = free_.back();
    free_.pop_back();
    (*this)[id] = std::move(object);
    return id;
  }

  void remove(uint32_t id) {
    (*this)[id] = Object();
    free_.push_back(id);
  }

  Object& operator[](uint32_t id) { return objects_[id - 1]; }

 private:
  std::vector<Object> objects_;
  std::vector<uint32_t> free_;
};

}  // namespace weft::native
