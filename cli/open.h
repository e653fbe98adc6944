#pragma once

#include "assessor/profiles.h"
#include "cli/host.h"
#include "cli/options.h"
#include "runtime/session.h"

namespace weft::cli {

// Opens the adapter that the options choose, and names it on standard error.
Task<std::shared_ptr<runtime::Device>> open_device(Host& host, const Options& options);
// A model from a path, or else downloaded together with its external data.
Task<std::shared_ptr<onnx::Files>> open_model(Host& host, std::string location);
// A command knows its inputs' sizes, so these leave compiling to the first run.
// The device that --profile names.
assessor::Profile choose_profile(const Options& options);
runtime::SessionOptions session_options(const Options& options);
// All of the above, for a command that takes one model.
Task<std::unique_ptr<runtime::Session>> open_session(Host& host, const Options& options);

}  // namespace weft::cli
