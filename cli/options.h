#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "assessor/assess.h"

namespace weft::cli {

struct AssessOptions {
  std::vector<std::string> models;
  bool plan_only = false;
  std::string profile, weightless;
  assessor::Options core;
};

struct Options {
  std::string command;
  std::string host;
  std::string device;
  bool default_limits = false;
  uint64_t memory_budget = 0;
  bool fuse = true;
  bool f16_products = false;
  bool repeatable = false;
  std::string schedule;
  bool json = false;

  std::string model;
  std::map<std::string, std::string> inputs;  // The .npy file for each name.
  std::map<std::string, int64_t> dims;
  std::string output_dir;
  std::vector<std::string> case_dirs;
  bool profile = false;
  std::string trace;
  double seconds = 1;
  std::string stage;
  AssessOptions assess;
};

// Gives nothing if the user asked for help or the version, which it prints.
std::optional<Options> parse_options(const std::vector<std::string>& arguments);

}  // namespace weft::cli
