#pragma once

#include <cstdint>
#include <optional>

#include "base/task.h"
#include "onnx/files.h"
#include "runtime/device/device.h"

// The boundary with js/src/core. Byte counts and extents cross as doubles, which hold 53 bits without a BigInt. An
// import that takes a Signal ends by calling weft_finish, before or after it returns. No exception crosses.
#define WEFT_IMPORT(name) __attribute__((import_module("weft"), import_name(#name))) name
#define WEFT_EXPORT(name) __attribute__((used, export_name(#name))) name

namespace weft::wasm {

// An ErrorKind, or this.
constexpr int kNoError = -1;

namespace js {

void WEFT_IMPORT(close_device)(uint32_t device);
uint32_t WEFT_IMPORT(create_buffer)(uint32_t device, double size, runtime::BufferUsage usage);
void WEFT_IMPORT(destroy_buffer)(uint32_t device, uint32_t buffer);
void WEFT_IMPORT(write_buffer)(uint32_t device, uint32_t buffer, double offset, const std::byte* bytes, size_t size);
void WEFT_IMPORT(upload)(uint32_t device, uint32_t buffer, double offset, uint32_t files, uint32_t file,
                         double file_offset, double length, Signal* done);
uint32_t WEFT_IMPORT(compile)(uint32_t device, const char* wgsl, const runtime::Access* layout, size_t count,
                              bool is_aside);
bool WEFT_IMPORT(is_compiling)(uint32_t device, uint32_t pipeline);
void WEFT_IMPORT(release_pipeline)(uint32_t device, uint32_t pipeline);
uint32_t WEFT_IMPORT(bind)(uint32_t device, uint32_t pipeline, const runtime::BufferRange* ranges, size_t count);
void WEFT_IMPORT(release_bind_group)(uint32_t device, uint32_t bind_group);
void WEFT_IMPORT(settle)(uint32_t device, Signal* done);
void WEFT_IMPORT(settle_pipeline)(uint32_t device, uint32_t pipeline, Signal* done);
void WEFT_IMPORT(submit)(uint32_t device, const runtime::Dispatch* dispatches, size_t dispatch_count,
                         const runtime::Copy* copies, size_t copy_count);
void WEFT_IMPORT(expect_submission)(uint32_t device, const runtime::Dispatch* dispatches, size_t count);
void WEFT_IMPORT(read_buffer)(uint32_t device, const runtime::BufferRange* ranges, std::byte* const* destinations,
                              size_t count, Signal* done);
void WEFT_IMPORT(finish)(uint32_t device, Signal* done);
void WEFT_IMPORT(time)(uint32_t device, const runtime::Dispatch* dispatches, size_t count, double* milliseconds,
                       Signal* done);

void WEFT_IMPORT(give_way)(Signal* done);
// Gives the text to weft_js_set_text.
void WEFT_IMPORT(load_record)(const char* name, std::string* text, Signal* done);
void WEFT_IMPORT(save_record)(const char* name, const char* text);

// Writes the file's number, then its length.
void WEFT_IMPORT(open_file)(uint32_t files, const char* location, double* result, Signal* done);
void WEFT_IMPORT(read_file)(uint32_t files, uint32_t file, double offset, double length, std::byte* destination,
                            Signal* done);
void WEFT_IMPORT(foresee_reads)(uint32_t files, const onnx::FileRange* ranges, size_t count, bool is_urgent);
void WEFT_IMPORT(keep_only)(uint32_t files, const onnx::FileRange* ranges, size_t count);
void WEFT_IMPORT(close_files)(uint32_t files);

void WEFT_IMPORT(progress)(double loaded_bytes, double total_bytes);
void WEFT_IMPORT(warning)(const char* text);
// A result of the current call: `bytes` on the host, or `gpu_tensor`. A KV cache may be both, and then its bytes
// continue those of the feed that had the number `mirror`, if that is not 0.
void WEFT_IMPORT(output)(size_t index, ir::DType dtype, const int64_t* shape, size_t rank, const std::byte* bytes,
                         size_t size, void* gpu_tensor, uint32_t mirror);
// Ends the current call, with the error's message or the result's JSON.
void WEFT_IMPORT(done)(int error_kind, const char* text);

}  // namespace js
}  // namespace weft::wasm
