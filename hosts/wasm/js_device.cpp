#include "js_device.h"

#include <cstddef>

#include "abi.h"
#include "c/objects.h"

namespace weft::wasm {

using namespace runtime;

// js/src/core/records.ts reads these from memory.
static_assert(sizeof(Dispatch) == 16 && offsetof(Dispatch, workgroups) == 8);
static_assert(sizeof(BufferRange) == 24 && offsetof(BufferRange, offset) == 8 && offsetof(BufferRange, size) == 16);
static_assert(sizeof(Copy) == 40 && offsetof(Copy, to) == 24 && offsetof(Copy, to_offset) == 32);

JsDevice::~JsDevice() { js::close_device(id_); }

BufferId JsDevice::create_buffer(uint64_t size, BufferUsage usage) {
  return js::create_buffer(id_, static_cast<double>(size), usage);
}

void JsDevice::destroy_buffer(BufferId buffer) { js::destroy_buffer(id_, buffer); }

void JsDevice::write(BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) {
  js::write_buffer(id_, buffer, static_cast<double>(offset), bytes.data(), bytes.size());
}

Task<> JsDevice::upload(BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range) {
  const std::optional<uint32_t> handle = files.handle();
  if (!handle) co_return co_await Device::upload(buffer, offset, files, range);
  Signal done;
  js::upload(id_, buffer, static_cast<double>(offset), *handle, range.file, static_cast<double>(range.offset),
             static_cast<double>(range.length), &done);
  co_await done;
}

PipelineId JsDevice::compile(const std::string& wgsl, std::span<const Access> layout) {
  return js::compile(id_, wgsl.c_str(), layout.data(), layout.size(), false);
}

PipelineId JsDevice::compile_aside(const std::string& wgsl, std::span<const Access> layout) {
  return js::compile(id_, wgsl.c_str(), layout.data(), layout.size(), true);
}

bool JsDevice::is_compiling(PipelineId pipeline) { return js::is_compiling(id_, pipeline); }

void JsDevice::release_pipeline(PipelineId pipeline) { js::release_pipeline(id_, pipeline); }

BindGroupId JsDevice::bind(PipelineId pipeline, std::span<const BufferRange> bindings) {
  return js::bind(id_, pipeline, bindings.data(), bindings.size());
}

void JsDevice::release_bind_group(BindGroupId bind_group) { js::release_bind_group(id_, bind_group); }

Task<> JsDevice::settle() {
  Signal done;
  js::settle(id_, &done);
  co_await done;
}

Task<> JsDevice::settle_pipeline(PipelineId pipeline) {
  Signal done;
  js::settle_pipeline(id_, pipeline, &done);
  co_await done;
}

void JsDevice::submit(std::span<const Dispatch> dispatches, std::span<const Copy> copies) {
  js::submit(id_, dispatches.data(), dispatches.size(), copies.data(), copies.size());
}

void JsDevice::expect_submission(std::span<const Dispatch> dispatches) {
  js::expect_submission(id_, dispatches.data(), dispatches.size());
}

Task<> JsDevice::read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) {
  if (ranges.empty()) co_return co_await settle();
  Signal done;
  js::read_buffer(id_, ranges.data(), destinations.data(), ranges.size(), &done);
  co_await done;
}

Task<> JsDevice::finish() {
  Signal done;
  js::finish(id_, &done);
  co_await done;
}

Task<std::vector<double>> JsDevice::time(std::span<const Dispatch> dispatches) {
  std::vector<double> milliseconds(dispatches.size());
  Signal done;
  js::time(id_, dispatches.data(), dispatches.size(), milliseconds.data(), &done);
  co_await done;
  co_return milliseconds;
}

Task<> JsDevice::give_way() {
  Signal done;
  js::give_way(&done);
  co_await done;
}

Task<std::string> JsDevice::load_record(std::string name) {
  std::string text;
  Signal done;
  js::load_record(name.c_str(), &text, &done);
  co_await done;
  co_return text;
}

void JsDevice::save_record(const std::string& name, const std::string& text) {
  js::save_record(name.c_str(), text.c_str());
}

void WEFT_EXPORT(weft_js_set_text)(std::string* text, const char* value) { *text = value; }

DeviceInfo* WEFT_EXPORT(weft_js_info_new)(const char* name, const char* vendor, const char* backend, bool software,
                                          bool timestamps) {
  return new DeviceInfo{name, vendor, backend, software, timestamps, {.model = ir::DeviceModel::of_vendor(vendor)}};
}

void WEFT_EXPORT(weft_js_info_set_limits)(DeviceInfo* info, double buffer_size, double binding_size,
                                          uint32_t storage_buffers, uint32_t workgroup_memory, uint32_t invocations,
                                          uint32_t workgroups_per_dimension) {
  info->target.limits = {.max_buffer_size = static_cast<uint64_t>(buffer_size) / 4 * 4,
                         .max_binding_size = static_cast<uint64_t>(binding_size) / 4 * 4,
                         .max_storage_buffers = storage_buffers,
                         .max_workgroup_memory = workgroup_memory,
                         .max_invocations = invocations,
                         .max_workgroups_per_dimension = workgroups_per_dimension};
}

void WEFT_EXPORT(weft_js_info_set_features)(DeviceInfo* info, bool shader_f16, uint32_t min_subgroup_size,
                                            uint32_t max_subgroup_size) {
  info->target.shader_f16 = shader_f16;
  info->target.min_subgroup_size = min_subgroup_size;
  info->target.max_subgroup_size = max_subgroup_size;
}

void WEFT_EXPORT(weft_js_info_set_quirks)(DeviceInfo* info, bool zeroes_serially, bool needs_bypasses,
                                          bool lacks_packed_dots, bool lacks_half_casts) {
  info->target.zeroes_serially = zeroes_serially;
  info->target.needs_bypasses = needs_bypasses;
  info->target.model.multiplies_bytes &= !lacks_packed_dots;
  info->target.model.multiplies_halves = !lacks_half_casts;
}

void WEFT_EXPORT(weft_js_info_add_matrix)(DeviceInfo* info, ir::DType component, ir::DType result, uint32_t m,
                                          uint32_t n, uint32_t k, bool is_typed) {
  info->target.subgroup_matrices.push_back({component, result, m, n, k, is_typed});
}

// Takes over `info`.
WeftDevice* WEFT_EXPORT(weft_js_device_new)(uint32_t id, DeviceInfo* info) {
  const std::unique_ptr<DeviceInfo> owned(info);
  return new WeftDevice(std::make_shared<JsDevice>(id, std::move(*owned)));
}

void WEFT_EXPORT(weft_js_device_note_loss)(WeftDevice* device) { device->device->note_loss(); }

}  // namespace weft::wasm
