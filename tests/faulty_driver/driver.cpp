// A Vulkan driver that forwards to $FAULTY_DRIVER_WRAPS, and fails on demand:
//   FAULTY_DRIVER_MEMORY=N        refuses any allocation of N bytes or more
//   FAULTY_DRIVER_LOSE_AT=NAME    loses the device in that call: vkQueueSubmit or vkWaitSemaphores
//   FAULTY_DRIVER_LOSE_AFTER=N    lets that many such calls pass first; only the next one fails
#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace {

constexpr int32_t kOutOfDeviceMemory = -2, kDeviceLost = -4;

using Function = void (*)();
using LookUp = Function (*)(void* owner, const char* name);

struct AllocateInfo {
  int32_t type;
  const void* next;
  uint64_t size;
};

uint64_t setting(const char* name, uint64_t fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::strtoull(value, nullptr, 10) : fallback;
}

bool is_lost_in(std::string_view call) {
  static std::atomic<uint64_t> calls = 0;
  const char* chosen = std::getenv("FAULTY_DRIVER_LOSE_AT");
  return chosen != nullptr && call == chosen && calls++ == setting("FAULTY_DRIVER_LOSE_AFTER", 0);
}

template <class Pointer>
Pointer wrapped(const char* name) {
  static void* const library = dlopen(std::getenv("FAULTY_DRIVER_WRAPS"), RTLD_NOW);
  return reinterpret_cast<Pointer>(dlsym(library, name));
}

int32_t allocate(void* device, const AllocateInfo* info, const void* callbacks, void* memory);
int32_t submit(void* queue, uint32_t count, const void* submissions, void* fence);
int32_t wait(void* device, const void* info, uint64_t timeout);
Function device_function(void* device, const char* name);

// Holds the wrapped driver's version of one of our functions.
template <auto kOurs>
decltype(kOurs) original = nullptr;

template <auto kOurs>
Function replace(Function theirs) {
  original<kOurs> = reinterpret_cast<decltype(kOurs)>(theirs);
  return reinterpret_cast<Function>(kOurs);
}

int32_t allocate(void* device, const AllocateInfo* info, const void* callbacks, void* memory) {
  if (info->size >= setting("FAULTY_DRIVER_MEMORY", UINT64_MAX)) return kOutOfDeviceMemory;
  return original<allocate>(device, info, callbacks, memory);
}

int32_t submit(void* queue, uint32_t count, const void* submissions, void* fence) {
  return is_lost_in("vkQueueSubmit") ? kDeviceLost : original<submit>(queue, count, submissions, fence);
}

int32_t wait(void* device, const void* info, uint64_t timeout) {
  const int32_t result = original<wait>(device, info, timeout);
  return is_lost_in("vkWaitSemaphores") ? kDeviceLost : result;
}

Function intercept(std::string_view name, Function theirs) {
  if (theirs == nullptr) return nullptr;
  if (name == "vkGetDeviceProcAddr") return replace<device_function>(theirs);
  if (name == "vkAllocateMemory") return replace<allocate>(theirs);
  if (name == "vkQueueSubmit") return replace<submit>(theirs);
  return name == "vkWaitSemaphores" ? replace<wait>(theirs) : theirs;
}

Function device_function(void* device, const char* name) {
  return intercept(name, original<device_function>(device, name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int32_t vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  return wrapped<int32_t (*)(uint32_t*)>(__func__)(version);
}

extern "C" Function vk_icdGetInstanceProcAddr(void* instance, const char* name) {
  return intercept(name, wrapped<LookUp>(__func__)(instance, name));
}
// NOLINTEND(readability-identifier-naming)
