#pragma once

#include "assessor/assess.h"
#include "weft/weft.h"

namespace weft::native {

// weft::assess, but for the translation of errors. Without a device, it plans for the profile.
Assessment assess_models(const std::shared_ptr<runtime::Device>& device, const std::vector<std::string>& models,
                         const AssessOptions& options);

}  // namespace weft::native
