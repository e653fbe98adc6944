#include "runtime/tuning/record.h"

#include <charconv>

#include "base/math.h"

namespace weft::runtime {
namespace {

constexpr size_t kMostRecordedSchedules = 4096;

std::string identity_of(const DeviceInfo& info) {
  const ir::Target& target = info.target;
  return format("{} {} {} {} {} {}", quote(info.name), quote(info.backend), target.limits.max_invocations,
                target.limits.max_workgroup_memory, target.shader_f16, target.subgroup_matrices.size());
}

std::string record_name(const DeviceInfo& info) { return format("{:016x}", mix_all(0, identity_of(info))); }

std::string record_heading(const DeviceInfo& info) { return format("weft {} {}\n", WEFT_VERSION, identity_of(info)); }

}  // namespace

Task<> load_tuning(Device& device) {
  if (device.tuned_schedules()) co_return;
  const std::string text = co_await device.load_record(record_name(device.info())),
                    heading = record_heading(device.info());
  // Another session may have been loading it too.
  if (device.tuned_schedules()) co_return;
  ir::TunedSchedules& tuned = device.tuned_schedules().emplace();
  if (!text.starts_with(heading)) co_return;
  for (size_t start = heading.size(), end = 0;
       (end = text.find('\n', start)) != std::string::npos && tuned.size() < kMostRecordedSchedules; start = end + 1) {
    uint64_t key = 0;
    const char* space = std::from_chars(&text[start], &text[end], key, 16).ptr;
    if (*space == ' ') tuned[key] = std::string(space + 1, &text[end]);
  }
}

void save_tuning(Device& device) {
  std::string text = record_heading(device.info());
  for (const auto& [key, schedule] : *device.tuned_schedules()) text += format("{:016x} {}\n", key, schedule);
  device.save_record(record_name(device.info()), text);
}

}  // namespace weft::runtime
