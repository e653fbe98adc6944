#include "native/fetch/download.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <stdexcept>

#include "native/fetch/content_range.h"
#include "native/fetch/exchange.h"

namespace weft::fetch {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

fs::path with_suffix(fs::path path, const char* suffix) { return path += suffix; }

// Redraws one line on a terminal; elsewhere prints a line now and then.
class Progress {
 public:
  explicit Progress(std::string name) : name_(std::move(name)) {}
  Progress(const Progress&) = delete;
  ~Progress() {
    if (terminal_ && shown_) std::fputc('\n', stderr);
  }

  void update(curl_off_t done, curl_off_t total) {
    const auto interval = std::chrono::milliseconds(terminal_ ? 100 : 5000);
    if (done == last_done_ || (shown_ && done != total && Clock::now() - last_time_ < interval)) return;
    std::fprintf(stderr, "%sDownloading %s: %.1f", terminal_ ? "\r" : "", name_.c_str(), megabytes(done));
    if (total > 0) std::fprintf(stderr, " of %.1f", megabytes(total));
    std::fputs(terminal_ ? " MB" : " MB\n", stderr);
    shown_ = true;
    last_done_ = done;
    last_time_ = Clock::now();
  }

 private:
  static double megabytes(curl_off_t bytes) { return static_cast<double>(bytes) / 1e6; }

  std::string name_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  curl_off_t last_done_ = 0;
  Clock::time_point last_time_;
};

// One HTTP exchange, which continues the partial file if the server still has the version that began it.
class Attempt {
 public:
  explicit Attempt(const Request& request)
      : request_(request),
        partial_(with_suffix(request.destination, ".part")),
        version_file_(with_suffix(request.destination, ".version")),
        progress_(request.destination.filename().string()),
        http_(request.url, request.bearer_token) {
    http_.set(CURLOPT_FAILONERROR, 1L);
    http_.set(CURLOPT_ERRORBUFFER, message_);
    http_.set(CURLOPT_WRITEFUNCTION, &Attempt::on_data);
    http_.set(CURLOPT_WRITEDATA, this);
    ask_for_the_rest();
  }

  // Returns whether the file is complete. Otherwise another attempt may help, and error() says what went wrong.
  bool perform() {
    const CURLcode code = curl_easy_perform(http_.handle());
    if (code == CURLE_OK && !file_) begin_body();  // An empty file has no body.
    if (file_ && std::fclose(file_.release()) != 0) write_errno_ = errno;
    if (write_errno_ != 0) {
      throw std::runtime_error("cannot write " + partial_.string() + ": " + std::strerror(write_errno_));
    }
    if (is_web_page_) {
      throw std::runtime_error("the server sent an HTML page; check that the address leads to the file itself");
    }
    if (wrong_range_ || http_.status() == kRangeNotSatisfiable) {
      fs::remove(partial_);
      error_ = "the server sent the wrong part of the file";
      return false;
    }
    if (code == CURLE_OK && has_content()) {
      error_ = "the server sent only part of the file";
      if (size_ < total_) return false;
      fs::rename(partial_, request_.destination);
      fs::remove(version_file_);
      return true;
    }
    error_ = http_.status() != 0 && !has_content() ? "the server answered HTTP " + std::to_string(http_.status())
                                                   : std::string(message_);
    if (!http_.may_succeed_later(code)) throw std::runtime_error(error_);
    return false;
  }

  const std::string& error() const { return error_; }

 private:
  void ask_for_the_rest() {
    std::getline(std::ifstream(version_file_), version_);
    if (version_.empty() || !fs::exists(partial_)) return;
    size_ = static_cast<curl_off_t>(fs::file_size(partial_));
    http_.set(CURLOPT_RANGE, (std::to_string(size_) + "-").c_str());
    headers_.reset(curl_slist_append(nullptr, ("If-Range: " + version_).c_str()));
    http_.set(CURLOPT_HTTPHEADER, headers_.get());
  }

  bool has_content() const { return http_.status() == kOk || http_.status() == kPartialContent; }

  // If-Range does not allow a weak tag.
  std::string served_version() const {
    const std::string tag = http_.header("ETag");
    return tag.empty() || tag.starts_with("W/") ? http_.header("Last-Modified") : tag;
  }

  // Some servers ignore If-Range, and any may send less than was asked for.
  bool continues_partial_file() {
    const std::optional<ContentRange> range = parse_content_range(http_.header("Content-Range"));
    if (!range) return false;
    total_ = range->total;
    return range->first == size_ && (size_ == 0 || served_version().empty() || served_version() == version_);
  }

  void begin_body() {
    is_web_page_ = has_content() && http_.header("Content-Type").starts_with("text/html");
    wrong_range_ = http_.status() == kPartialContent && !continues_partial_file();
    if (!has_content() || is_web_page_ || wrong_range_) return;
    if (http_.status() == kOk) {
      size_ = 0;
      total_ = http_.info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
    }
    file_.reset(std::fopen(partial_.string().c_str(), size_ > 0 ? "ab" : "wb"));
    if (!file_) write_errno_ = errno;
    if (size_ == 0) std::ofstream(version_file_) << served_version();
  }

  static size_t on_data(char* data, size_t /*one*/, size_t count, void* context) {
    Attempt& self = *static_cast<Attempt*>(context);
    if (!self.file_) self.begin_body();
    if (!self.file_) return CURL_WRITEFUNC_ERROR;
    if (std::fwrite(data, 1, count, self.file_.get()) != count) {
      self.write_errno_ = errno;
      return CURL_WRITEFUNC_ERROR;
    }
    self.size_ += static_cast<curl_off_t>(count);
    self.progress_.update(self.size_, self.total_);
    return count;
  }

  const Request& request_;
  fs::path partial_;
  fs::path version_file_;  // Holds the server's name for the version that the partial file belongs to.
  std::string version_;
  Progress progress_;
  char message_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  Exchange http_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  curl_off_t size_ = 0;
  curl_off_t total_ = -1;
  int write_errno_ = 0;
  bool wrong_range_ = false;
  bool is_web_page_ = false;
  std::string error_;
};

}  // namespace

void download(const Request& request) {
  for (int number = 1;; ++number) {
    Attempt attempt(request);
    if (attempt.perform()) return;
    if (number == kMaxAttempts) throw std::runtime_error(attempt.error() + "; run the command again to resume");
    pause_after(number);
  }
}

}  // namespace weft::fetch
