#include "native/remote_ranges.h"

#if __has_include(<spawn.h>)
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

extern char** environ;

namespace weft::native {
namespace {

// fetch/ranges.h describes the exchange.
class RemoteRanges final : public assessor::RangeReader {
 public:
  RemoteRanges(std::string program, std::string location) : location_(std::move(location)) {
    std::string option = "--ranges", most_bytes = std::to_string(assessor::kMaxWholeFileBytes);
    const std::vector<char*> words = {program.data(), option.data(), location_.data(), most_bytes.data(), nullptr};
    // Unlike a pipe, a socket can be written to without a signal once the other side has gone.
    int ends[2];
    expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "a socket pair to open");
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    channel_.reset(fdopen(ends[0], "rb"));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error = posix_spawnp(&child_, program.c_str(), &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) {
      invalid("cannot start {}, which reads URLs: {}; put it on the PATH, or name it in WEFT_FETCH", quote(program),
              std::strerror(error));
    }
  }
  RemoteRanges(const RemoteRanges&) = delete;
  RemoteRanges& operator=(const RemoteRanges&) = delete;
  ~RemoteRanges() override {
    channel_.reset();
    waitpid(child_, nullptr, 0);
  }

  std::string name() const override { return location_; }

  Task<Reply> read(std::string location, std::vector<assessor::Range> ranges) override {
    std::string request = format("{} {}\n{}", ranges.size(), location.size(), location);
    for (const assessor::Range& range : ranges) request += format("{} {}\n", range.offset, range.length);
    check(send(fileno(channel_.get()), request.data(), request.size(), MSG_NOSIGNAL) == std::ssize(request));

    const int64_t size = read_number();
    Reply reply{.file_size = static_cast<uint64_t>(size), .ignores_ranges = read_number() != 0};
    reply.pieces.resize(read_number());
    for (assessor::Bytes& piece : reply.pieces) {
      piece.resize(read_number());
      check(piece.empty() || std::fread(piece.data(), 1, piece.size(), channel_.get()) == piece.size());
    }
    if (size >= 0) co_return reply;
    const assessor::Bytes& message = reply.pieces.at(0);
    invalid("{}; check the address", std::string_view(reinterpret_cast<const char*>(message.data()), message.size()));
  }

 private:
  static void check(bool is_well) {
    if (!is_well) invalid("weft-fetch stopped answering; try again");
  }

  // And the one separator after it.
  int64_t read_number() {
    std::string digits;
    for (int next = 0; (next = std::fgetc(channel_.get())) != ' ' && next != '\n'; digits += static_cast<char>(next))
      check(next != EOF);
    return std::strtoll(digits.c_str(), nullptr, 10);
  }

  std::string location_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> channel_{nullptr, std::fclose};
  pid_t child_ = 0;
};

}  // namespace

std::shared_ptr<assessor::RangeReader> remote_ranges(const std::string& fetch_program, const std::string& location) {
  return std::make_shared<RemoteRanges>(fetch_program, location);
}

}  // namespace weft::native
#else
std::shared_ptr<weft::assessor::RangeReader> weft::native::remote_ranges(const std::string&,
                                                                         const std::string& location) {
  invalid("cannot read {} on this system; download the model and give its path", quote(location));
}
#endif
