// The command-line tool on the native host.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "cli/host.h"
#include "native/adapters.h"
#include "native/free_memory.h"
#include "native/local_files.h"
#include "native/remote_ranges.h"

extern char** environ;

namespace weft::native {
namespace {

// Gives what the program printed, or "" if it failed.
std::string output_of(std::string program, std::vector<std::string> arguments) {
  std::vector<char*> words = {program.data()};
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  int ends[2];
  expect(pipe(ends) == 0, "a pipe to open");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::string output;
  char piece[256];
  for (ssize_t count = 0; (count = read(ends[0], piece, sizeof piece)) > 0;) output.append(piece, count);
  close(ends[0]);
  if (error != 0) invalid("cannot start {}, which downloads models: {}", quote(program), std::strerror(error));
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0 ? output : "";
}

class NativeHost : public cli::Host {
 public:
  explicit NativeHost(std::string own_path) : own_path_(std::move(own_path)) {}

  std::string name() const override { return "native"; }

  Task<std::vector<runtime::DeviceInfo>> list_adapters() override { co_return adapters().list(); }

  Task<std::shared_ptr<runtime::Device>> open_device(size_t adapter, bool default_limits) override {
    co_return adapters().open(adapter, default_limits);
  }

  std::shared_ptr<onnx::Files> open_files(std::string path) override { return local_files(path); }

  Task<std::string> fetch(std::vector<std::string> arguments) override {
    std::string line = output_of(fetch_program(), arguments);
    if (line.ends_with('\n')) line.pop_back();
    co_return line;
  }

  std::shared_ptr<assessor::RangeReader> open_ranges(std::string location) override {
    return remote_ranges(fetch_program(), location);
  }

  uint64_t free_memory() const override { return native::free_memory(); }

 private:
  std::string fetch_program() const {
    const char* chosen = std::getenv("WEFT_FETCH");
    return chosen != nullptr ? chosen : own_path_.substr(0, own_path_.rfind('/') + 1) + "weft-fetch";
  }

  // Loading the drivers takes a while, and some commands need none.
  const Adapters& adapters() { return adapters_ ? *adapters_ : adapters_.emplace(); }

  std::string own_path_;
  std::optional<Adapters> adapters_;
};

}  // namespace
}  // namespace weft::native

int main(int argc, char** argv) {
  weft::native::NativeHost host(argv[0]);
  return weft::cli::run_command_line(host, {argv + 1, argv + argc}).wait();
}
