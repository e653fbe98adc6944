// The part of weft/weft_c.h that needs an operating system.
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "c/objects.h"
#include "native/adapters.h"
#include "native/free_memory.h"
#include "native/local_files.h"
#include "native/remote_ranges.h"
#include "runtime/device/choose_adapter.h"

using namespace weft;

assessor::Profile c::find_profile(const std::string& wanted) {
  if (!assessor::is_profile_path(wanted)) return assessor::profile_named(wanted);
  std::ostringstream text;
  if (!(text << std::ifstream(wanted).rdbuf()))
    fail(ErrorKind::bad_input, "cannot read {}; save the output of 'weft devices --json' there", quote(wanted));
  return assessor::saved_profile(text.str(), wanted, "");
}

uint64_t c::free_host_memory() { return native::free_memory(); }

WeftStatus weft_device_open(const char* adapter, bool default_limits, WeftDevice** device) {
  return c::attempt([&] {
    const native::Adapters adapters;
    *device = new WeftDevice(adapters.open(runtime::choose_adapter(adapters.list(), adapter), default_limits));
  });
}

WeftStatus weft_model_open(const char* location, WeftModel** model) {
  return c::attempt([&] {
    const char* program = std::getenv("WEFT_FETCH");
    *model = assessor::is_remote(location)
                 ? new WeftModel{.remote = native::remote_ranges(program != nullptr ? program : "weft-fetch", location)}
                 : new WeftModel{.files = native::local_files(location)};
  });
}
