// Weft's C interface, on which the C++ API and the npm package are built. docs/c-api.md shows its use.
//
// Whatever a function returns by pointer is the caller's to free, in any order, unless the function says otherwise.
// Text is UTF-8. Any thread may use an object, but only one at a time; calls on one device take turns.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum WeftStatus {
  WEFT_OK,
  WEFT_BAD_INPUT,    // The caller's tensors or arguments.
  WEFT_BAD_MODEL,    // A file that is missing, damaged or against the ONNX specification.
  WEFT_UNSUPPORTED,  // A valid model that Weft cannot run, here or at all.
  WEFT_DEVICE,       // No adapter, no memory, or a lost device.
  WEFT_ABORTED,
  WEFT_INTERNAL,  // A fault of Weft's.
  WEFT_PENDING,   // Only in WebAssembly, where calls cannot block: the listener hears the outcome.
} WeftStatus;

// The cause and remedy of this thread's latest failure. Valid until its next one.
const char* weft_error_message(void);

// Devices. Sessions and GPU tensors keep theirs alive.
typedef struct WeftDevice WeftDevice;

// `adapter` is an index or part of a name; "" takes the best.
WeftStatus weft_device_open(const char* adapter, bool default_limits, WeftDevice** device);
void weft_device_free(WeftDevice* device);
// Lasts as long as the device.
const char* weft_device_name(const WeftDevice* device);
bool weft_device_is_software(const WeftDevice* device);

// Where a model's bytes come from.
typedef struct WeftModel WeftModel;

// A path, with external data beside it. To assess, also a URL or hf:owner/name/path.
WeftStatus weft_model_open(const char* location, WeftModel** model);
// These two copy nothing: the bytes must last until the load or the assessment ends.
WeftModel* weft_model_from_memory(const void* bytes, size_t size);
WeftStatus weft_model_add_external_data(WeftModel* model, const char* location, const void* bytes, size_t size);
void weft_model_free(WeftModel* model);

// Dense row-major tensors, on the host or on a GPU. Types are numbered as in ONNX's TensorProto.
typedef struct WeftTensor WeftTensor;

// "float32". Null for a number that is no supported type.
const char* weft_type_name(int32_t type);
// All zeros if `data` is null. Otherwise it uses the caller's `size` bytes where they lie, as ONNX's raw data; they
// must last as long as the tensor and any feeds that hold it, and Weft never writes to them.
WeftStatus weft_tensor_new(int32_t type, const int64_t* shape, size_t rank, void* data, size_t size,
                           WeftTensor** tensor);
void weft_tensor_free(WeftTensor* tensor);
int32_t weft_tensor_type(const WeftTensor* tensor);
// The shape lasts as long as the tensor.
const int64_t* weft_tensor_shape(const WeftTensor* tensor, size_t* rank);
// Null for a tensor on a GPU. The size in bytes is given either way.
void* weft_tensor_data(const WeftTensor* tensor, size_t* size);
// With a null device, whether it is on any GPU.
bool weft_tensor_is_on(const WeftTensor* tensor, const WeftDevice* device);
// Copies a tensor from the host to the GPU.
WeftStatus weft_tensor_upload(const WeftTensor* tensor, const WeftDevice* device, WeftTensor** copy);

// A run's inputs, by name. They share each tensor's data, and a run takes those on the GPU out of them.
typedef struct WeftFeeds WeftFeeds;

WeftFeeds* weft_feeds_new(void);
void weft_feeds_add(WeftFeeds* feeds, const char* name, const WeftTensor* tensor);
void weft_feeds_free(WeftFeeds* feeds);

// Holds the options and results of whatever waits for a GPU or a file. It serves one such call after another.
typedef struct WeftCall WeftCall;

// Any of the functions may be null. None may throw or jump out.
typedef struct WeftListener {
  void* context;
  void (*on_progress)(void* context, uint64_t loaded_bytes, uint64_t total_bytes);
  void (*on_warning)(void* context, const char* text);
  bool (*should_stop)(void* context);  // Asked often during an assessment.
  void (*on_done)(void* context, WeftCall* call, WeftStatus status);
} WeftListener;

// Switches take 0 or 1. The defaults are 0, but for WEFT_FUSE and WEFT_SECONDS.
typedef enum WeftOption {
  // For loading and assessing.
  WEFT_MEMORY_BUDGET,  // The most bytes to hold on the GPU.
  WEFT_F16_PRODUCTS,   // Lets subgroup matrices multiply an f32 model's matrices rounded to f16.
  WEFT_FUSE,           // Off, every primitive is a kernel of its own. For finding faults.
  WEFT_ALLOW_HOST,     // Lets a model of one node run on the host where that is quicker.
  // For running.
  WEFT_KEEP_STATE_ON_GPU,  // Leaves KV caches and recurrent state there.
  // For assessing.
  WEFT_BATCH,
  WEFT_TOKENS,
  WEFT_CONTEXT,
  WEFT_IMAGE_SIZE,
  WEFT_SECONDS,           // The time budget for running kernels; 3 by default.
  WEFT_FREE_HOST_MEMORY,  // The bytes that a software device could take. The native host finds them itself.
  WEFT_WEIGHTLESS,        // Makes a small copy of each model, which is assessed alike.
  // For loading.
  WEFT_REPEATABLE,  // Keeps to one plan for each size, and ignores tuning, so that equal inputs give equal bits.
} WeftOption;

// The listener, which may be null, is copied.
WeftCall* weft_call_new(const WeftListener* listener);
void weft_call_free(WeftCall* call);
void weft_call_set(WeftCall* call, WeftOption option, double value);
void weft_call_fix_dimension(WeftCall* call, const char* name, int64_t size);
// For assessing: a value that the weights decide, by the node that needs it. "*" stands for every length.
void weft_call_hint(WeftCall* call, const char* node, int64_t value);
// These two count for the next run only. With no fetches, it gives every output in the model's order.
void weft_call_fetch(WeftCall* call, const char* output);
void weft_call_keep_on_gpu(WeftCall* call, const char* output);
// Makes the call in progress, or else the next one, end soon. Safe on any thread and in a signal handler.
void weft_call_abort(WeftCall* call);
// Hands over a result of the latest call. Null for an optional output that has no value.
WeftTensor* weft_call_take_output(WeftCall* call, size_t index);

// Copies a tensor to the host, as output 0.
WeftStatus weft_tensor_download(WeftCall* call, const WeftTensor* tensor);

// A model compiled for a device, with its weights on the GPU.
typedef struct WeftSession WeftSession;

// An input or output as the model declares it. The pointers last as long as the session.
typedef struct WeftValueInfo {
  const char* name;
  int32_t type;                   // 0 if it is not declared.
  int32_t rank;                   // -1 if it is not declared.
  const int64_t* shape;           // -1 for a free dimension.
  const char* const* dimensions;  // Their names, or "".
} WeftValueInfo;

typedef struct WeftStats {
  uint64_t dispatches;                                  // In the latest run.
  uint64_t plans, pipelines, buffers, bind_groups;      // Made since the session began.
  uint64_t weight_bytes, activation_bytes, peak_bytes;  // Held now, and the most held at once.
} WeftStats;

// A session exists before its load, which may end later. It may be used once that has succeeded.
WeftSession* weft_session_new(void);
WeftStatus weft_session_load(WeftCall* call, WeftSession* session, const WeftDevice* device, const WeftModel* model);
void weft_session_free(WeftSession* session);
const WeftValueInfo* weft_session_inputs(const WeftSession* session, size_t* count);
const WeftValueInfo* weft_session_outputs(const WeftSession* session, size_t* count);
WeftStats weft_session_stats(const WeftSession* session);
WeftStatus weft_session_run(WeftCall* call, WeftSession* session, WeftFeeds* feeds);
// Makes later runs faster, by compiling plans for more sizes and timing the kernels that have run. The first does all
// of that work. The second does a few milliseconds of it, for a program with idle time, while the third says there is
// any.
WeftStatus weft_session_tune(WeftCall* call, WeftSession* session);
WeftStatus weft_session_improve(WeftCall* call, WeftSession* session);
bool weft_session_can_improve(const WeftSession* session);

// A decoder's continuation of some prompts, sampled on the GPU. It holds their caches, and not the session.
typedef struct WeftGeneration WeftGeneration;

// docs/language-models.md has their meanings and defaults.
typedef enum WeftGenerationOption {
  WEFT_MAX_NEW_TOKENS,
  WEFT_TEMPERATURE,
  WEFT_TOP_K,
  WEFT_TOP_P,
  WEFT_REPETITION_PENALTY,
  WEFT_SEED,
  WEFT_STOP_TOKEN,  // Each one is added to the others.
} WeftGenerationOption;

// A lone prompt goes on from the cache of `earlier`, which may be null, as far as their tokens agree.
WeftGeneration* weft_generation_new(const WeftSession* session, const WeftGeneration* earlier);
// These two count only before the first step.
void weft_generation_add_prompt(WeftGeneration* generation, const int64_t* ids, size_t count);
void weft_generation_set(WeftGeneration* generation, WeftGenerationOption option, double value);
// Output 0 is each prompt's next token as int64, or -1 after its stop token. Once all have ended there is no output.
WeftStatus weft_generation_next(WeftCall* call, WeftGeneration* generation);
// How many of the prompt's tokens the first step took from `earlier`.
size_t weft_generation_reused_tokens(const WeftGeneration* generation);
void weft_generation_free(WeftGeneration* generation);

// Says whether, in how much memory and how fast the models would run, without their weights. `feeds`, which may be
// null, holds host tensors for inputs whose values decide shapes.
WeftStatus weft_assess(WeftCall* call, const WeftDevice* device, const WeftModel* const* models, size_t count,
                       const WeftFeeds* feeds);
// Only plans, for "default", "phone", "old-desktop", or the path of a saved `weft devices --json`.
WeftStatus weft_assess_for_profile(WeftCall* call, const char* profile, const WeftModel* const* models, size_t count,
                                   const WeftFeeds* feeds);
// What `weft assess --json` prints, and the weightless copy of the model of that rank. Both last until the next call.
const char* weft_call_assessment(const WeftCall* call);
const void* weft_call_weightless(const WeftCall* call, size_t rank, size_t* size);

#ifdef __cplusplus
}
#endif
