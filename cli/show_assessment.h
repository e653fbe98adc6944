#pragma once

#include "assessor/report.h"

namespace weft::cli {

// The reports are in the order of their rank.
void show_assessment(const std::vector<assessor::Report>& reports);

}  // namespace weft::cli
