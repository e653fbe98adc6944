// assess() of the npm package. js/src/assess.ts fills in a call, starts it, and frees it once js::assessed is called.
#include "abi.h"
#include "assessor/assess.h"
#include "js_caller.h"
#include "js_device.h"
#include "js_files.h"
#include "js_ranges.h"

namespace weft::wasm {

struct AssessCall {
  std::vector<std::shared_ptr<assessor::RangeReader>> models;
  assessor::Options options;
  std::string profile_name;
  std::unique_ptr<runtime::DeviceInfo> info;
  DeviceHandle device;
  bool is_aborted = false;
};

namespace js {

// With the error's message or the result's JSON.
void WEFT_IMPORT(assessed)(int error_kind, const char* text, const std::byte* copy, size_t copy_size);

}  // namespace js

namespace {

Detached perform(AssessCall* call) {
  try {
    const runtime::DeviceInfo* info = call->device ? &call->device->info() : call->info.get();
    const assessor::Profile profile =
        info != nullptr ? assessor::Profile{*info} : assessor::profile_named(call->profile_name);
    call->options.should_stop = [call] { return call->is_aborted; };
    call->options.make_caller = js_caller;
    const std::vector<assessor::Report> reports =
        co_await assessor::assess(call->models, profile, call->device, call->options);
    const assessor::Bytes& copy = reports[0].weightless_copy;
    js::assessed(kNoError, assessor::to_json(reports).c_str(), copy.data(), copy.size());
  } catch (...) {
    const Error error = current_error();
    js::assessed(static_cast<int>(error.kind()), error.what(), nullptr, 0);
  }
}

}  // namespace

AssessCall* WEFT_EXPORT(weft_assess_new)(int batch, int tokens, int context, int image_size, double memory_budget,
                                         double seconds, double free_host_memory, bool f16_products, bool keeps_copy) {
  return new AssessCall{.options = {.batch = batch,
                                    .tokens = tokens,
                                    .context = context,
                                    .image_size = image_size,
                                    .memory_budget = static_cast<uint64_t>(memory_budget),
                                    .f16_products = f16_products,
                                    .keeps_copy = keeps_copy,
                                    .seconds = seconds,
                                    .free_host_memory = static_cast<uint64_t>(free_host_memory)}};
}

void WEFT_EXPORT(weft_assess_free)(AssessCall* call) { delete call; }

void WEFT_EXPORT(weft_assess_abort)(AssessCall* call) { call->is_aborted = true; }

void WEFT_EXPORT(weft_assess_fix_dimension)(AssessCall* call, const char* name, int size) {
  call->options.dims[name] = size;
}

void WEFT_EXPORT(weft_assess_hint)(AssessCall* call, const char* node, int value) { call->options.hints[node] = value; }

// Returns the memory to fill.
std::byte* WEFT_EXPORT(weft_assess_input)(AssessCall* call, const char* name, ir::DType dtype, const int64_t* shape,
                                          size_t rank) {
  return (call->options.inputs[name] = ir::HostTensor(dtype, {shape, shape + rank})).bytes().data();
}

// `id` is that of a RemoteRanges, or else of a ModelFiles.
void WEFT_EXPORT(weft_assess_add_model)(AssessCall* call, bool is_remote, uint32_t id, const char* name) {
  call->models.push_back(is_remote ? std::make_shared<JsRanges>(id, name)
                                   : assessor::reader_of(std::make_shared<JsFiles>(id, name)));
}

// Measures on `device`, or else plans for `info`, which it takes over, or else for the profile of that name.
void WEFT_EXPORT(weft_assess_start)(AssessCall* call, const DeviceHandle* device, runtime::DeviceInfo* info,
                                    const char* profile_name) {
  if (device != nullptr) call->device = *device;
  call->info.reset(info);
  call->profile_name = profile_name;
  perform(call);
}

}  // namespace weft::wasm
