// The functions of src/lib.rs, which puts the Rust crate wgpu behind a C interface. No panic crosses it.
#pragma once

#include "runtime/device/device.h"

namespace weft::native::wgpu {

struct Adapter;
struct Gpu;

struct Text {
  const char* data;
  size_t size;
  std::string str() const { return {data, size}; }
};

enum class Backend : uint8_t { vulkan, metal, d3d12 };
enum class AdapterKind : uint8_t { discrete, integrated, software };

// Its pointers last only as long as the call that it is given to.
struct AdapterInfo {
  Text name, driver;
  uint32_t vendor, min_subgroup_size, max_subgroup_size;
  Backend backend;
  AdapterKind kind;
};

// Of an open device.
struct Capabilities {
  uint64_t max_buffer_size, max_binding_size;
  uint32_t max_storage_buffers, max_bindings, max_workgroup_memory, max_invocations, max_workgroup_width;
  uint32_t max_workgroups_per_dimension;
  bool shader_f16, timestamps, subgroups;
  bool half_matrices_of_8, half_matrices_of_16;  // Square, with f16 operands and f32 sums.
};

enum class Fault : uint8_t { error, out_of_memory, loss, panic };

// Hears of every failure, on any thread.
struct Listener {
  void* context;
  void (*hear)(void* context, Fault fault, Text message);
};

// The shim reads these in place.
static_assert(sizeof(runtime::BufferRange) == 24 && sizeof(runtime::Dispatch) == 16 && sizeof(runtime::Copy) == 40);

extern "C" {

// `found` owns each adapter. `extra_driver` is null, or the vk_icdGetInstanceProcAddr of a Vulkan driver to add.
void weft_wgpu_find_adapters(void* extra_driver, void* context,
                             void (*found)(void* context, Adapter* adapter, const AdapterInfo* info));
void weft_wgpu_free_adapter(Adapter* adapter);

// With all that the adapter offers, or with WebGPU's defaults. Null after a failure.
Gpu* weft_wgpu_open(const Adapter* adapter, bool default_limits, Listener listener, Capabilities* capabilities);
void weft_wgpu_close(Gpu* gpu);

runtime::BufferId weft_wgpu_create_buffer(Gpu* gpu, uint64_t size, runtime::BufferUsage usage);
void weft_wgpu_destroy_buffer(Gpu* gpu, runtime::BufferId buffer);
void weft_wgpu_write(Gpu* gpu, runtime::BufferRange range, const std::byte* bytes);

// Compiles on a thread of its own, without bounds checks. Using the pipeline waits for that thread.
runtime::PipelineId weft_wgpu_compile(Gpu* gpu, Text wgsl, const runtime::Access* layout, size_t bindings,
                                      bool zeroes_workgroup_memory);
bool weft_wgpu_is_compiling(Gpu* gpu, runtime::PipelineId pipeline);
void weft_wgpu_await_pipeline(Gpu* gpu, runtime::PipelineId pipeline);
void weft_wgpu_release_pipeline(Gpu* gpu, runtime::PipelineId pipeline);
runtime::BindGroupId weft_wgpu_bind(Gpu* gpu, runtime::PipelineId pipeline, const runtime::BufferRange* ranges,
                                    size_t count);
void weft_wgpu_release_bind_group(Gpu* gpu, runtime::BindGroupId bind_group);

void weft_wgpu_submit(Gpu* gpu, const runtime::Dispatch* dispatches, size_t dispatch_count, const runtime::Copy* copies,
                      size_t copy_count);
// Gives each dispatch a pass of its own, and writes the ticks of its start and end to a readback buffer. Returns the
// nanoseconds in a tick.
float weft_wgpu_submit_timed(Gpu* gpu, const runtime::Dispatch* dispatches, size_t count, runtime::BufferId ticks);
// Whether the wait is over: for the buffer that is being mapped, or else for the whole queue.
bool weft_wgpu_poll(Gpu* gpu, bool blocks);

void weft_wgpu_map(Gpu* gpu, runtime::BufferRange range);
// Copies out parts of the mapped range, and unmaps it.
void weft_wgpu_read(Gpu* gpu, const runtime::BufferRange* ranges, std::byte* const* destinations, size_t count);
}

}  // namespace weft::native::wgpu
