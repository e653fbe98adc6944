#include "c/objects.h"

namespace weft::c {
namespace {

Task<> assess_for_profile(WeftCall& call, std::string profile, std::span<const WeftModel* const> models,
                          const WeftFeeds* feeds) {
  co_await assess(call, find_profile(profile), nullptr, models, feeds);
}

}  // namespace

Task<> assess(WeftCall& call, assessor::Profile profile, const WeftDevice* device,
              std::span<const WeftModel* const> models, const WeftFeeds* feeds) {
  assessor::Options options = call.options;
  if (options.free_host_memory == 0) options.free_host_memory = free_host_memory();
  options.should_stop = [&call] {
    return *call.aborted || (call.listener.should_stop != nullptr && call.listener.should_stop(call.listener.context));
  };
  if (feeds != nullptr) {
    if (feeds->error) throw Error(*feeds->error);
    for (const auto& [name, feed] : feeds->feeds) {
      if (!feed.tensor().host) fail(ErrorKind::bad_input, "the input {} is on the GPU; download it first", quote(name));
      options.inputs[name] = *feed.tensor().host;
    }
  }
  std::vector<std::shared_ptr<assessor::RangeReader>> readers;
  for (const WeftModel* model : models)
    readers.push_back(model->files ? assessor::reader_of(model->files) : model->remote);
  std::shared_ptr<runtime::PipelineKeeper> gpu = device != nullptr ? device->device : nullptr;
  call.reports = co_await assessor::assess(std::move(readers), std::move(profile), std::move(gpu), std::move(options));
  call.json = to_json(call.reports);
}

}  // namespace weft::c

WeftStatus weft_assess(WeftCall* call, const WeftDevice* device, const WeftModel* const* models, size_t count,
                       const WeftFeeds* feeds) {
  const auto held = weft::c::wait_for(device->turn);
  return weft::c::perform(*call, weft::c::assess(*call, {device->device->info()}, device, {models, count}, feeds));
}

WeftStatus weft_assess_for_profile(WeftCall* call, const char* profile, const WeftModel* const* models, size_t count,
                                   const WeftFeeds* feeds) {
  return weft::c::perform(*call, weft::c::assess_for_profile(*call, profile, {models, count}, feeds));
}

const char* weft_call_assessment(const WeftCall* call) { return call->json.c_str(); }

const void* weft_call_weightless(const WeftCall* call, size_t rank, size_t* size) {
  *size = rank < call->reports.size() ? call->reports[rank].weightless_copy.size() : 0;
  return *size > 0 ? call->reports[rank].weightless_copy.data() : nullptr;
}
