#include "native/fetch/download.h"

#include <unistd.h>

#include <algorithm>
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

// Whether the file ends inside a field of a protobuf. ONNX has only varints and delimited fields at its top.
bool ends_within_field(const fs::path& path) {
  const uint64_t size = fs::file_size(path);
  std::ifstream file(path, std::ios::binary);
  const auto read_varint = [&] {
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; (byte & 0x80U) != 0 && shift < 64; shift += 7) {
      byte = static_cast<unsigned>(file.get());
      value |= uint64_t{byte & 0x7fU} << shift;
    }
    return value;
  };
  while (file.peek() != EOF) {
    const uint64_t wire_type = read_varint() & 7U;
    if (wire_type != 0 && wire_type != 2) return false;
    const uint64_t value = read_varint();
    if (!file || (wire_type == 2 && value > size - static_cast<uint64_t>(file.tellg()))) return true;
    if (wire_type == 2) file.seekg(static_cast<std::streamoff>(value), std::ios::cur);
  }
  return size == 0;
}

// Asks for the file's first byte, and hangs up once the headers have come.
CURLcode peek(Exchange& http) {
  const curl_write_callback hang_up = [](char*, size_t, size_t, void*) -> size_t { return CURL_WRITEFUNC_ERROR; };
  http.set(CURLOPT_RANGE, "0-0");
  http.set(CURLOPT_WRITEFUNCTION, hang_up);
  return curl_easy_perform(http.handle());
}

// Negative if the server does not tell.
curl_off_t size_on_server(const Address& address, const std::string& version) {
  Exchange http(address);
  peek(http);
  const std::optional<ContentRange> range = parse_content_range(http.header("Content-Range"));
  return http.status() == kPartialContent && range && http.version() == version ? range->total : -1;
}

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
      : request_(request), progress_(request.address.file_name()), http_(request.address) {
    http_.set(CURLOPT_FAILONERROR, 1L);
    http_.set(CURLOPT_WRITEFUNCTION, &Attempt::on_data);
    http_.set(CURLOPT_WRITEDATA, this);
    ask_for_the_rest();
  }

  // Gives nothing if the file is complete.
  std::optional<Failure> perform() {
    const CURLcode code = curl_easy_perform(http_.handle());
    if (code == CURLE_OK && !file_) begin_body();  // An empty file has no body.
    if (file_ && std::fclose(file_.release()) != 0) write_errno_ = errno;
    if (write_errno_ != 0) {
      throw std::runtime_error("cannot write " + request_.partial.string() + ": " + std::strerror(write_errno_));
    }
    if (is_web_page_) {
      throw std::runtime_error("the server sent an HTML page; check that the address leads to the file itself");
    }
    if (wrong_range_ || http_.status() == kRangeNotSatisfiable) {
      fs::remove(request_.partial);
      size_ = 0;
      return Failure{"the server sent the wrong part of the file"};
    }
    if (code != CURLE_OK || !has_content()) return http_.failure(code);
    if (is_doubtful()) total_ = size_on_server(request_.address, version_);
    if (size_ < total_ || (is_doubtful() && request_.is_onnx && ends_within_field(request_.partial)))
      return Failure{"the server sent only part of the file"};
    return std::nullopt;
  }

  Downloaded result() const { return {http_.commit(), is_doubtful()}; }
  bool was_answered() const { return http_.status() != 0; }
  // Of the partial file.
  curl_off_t size() const { return size_; }

 private:
  void ask_for_the_rest() {
    std::getline(std::ifstream(request_.version), version_);
    if (version_.empty() || !fs::exists(request_.partial)) return;
    size_ = static_cast<curl_off_t>(fs::file_size(request_.partial));
    http_.set(CURLOPT_RANGE, (std::to_string(size_) + "-").c_str());
    headers_.reset(curl_slist_append(nullptr, ("If-Range: " + version_).c_str()));
    http_.set(CURLOPT_HTTPHEADER, headers_.get());
  }

  bool has_content() const { return http_.status() == kOk || http_.status() == kPartialContent; }

  // Before HTTP/2, a reply without a length or chunks ends with its connection, whether or not that broke.
  bool is_doubtful() const {
    return total_ < 0 && http_.info<long>(CURLINFO_HTTP_VERSION) < CURL_HTTP_VERSION_2_0 &&
           http_.header("Transfer-Encoding").empty();
  }

  // Some servers ignore If-Range, and any may send less than was asked for.
  bool continues_partial_file() {
    const std::optional<ContentRange> range = parse_content_range(http_.header("Content-Range"));
    if (!range) return false;
    total_ = range->total;
    return range->first == size_ && (size_ == 0 || http_.version() == version_);
  }

  void begin_body() {
    is_web_page_ = has_content() && http_.header("Content-Type").starts_with("text/html");
    wrong_range_ = http_.status() == kPartialContent && !continues_partial_file();
    if (!has_content() || is_web_page_ || wrong_range_) return;
    if (http_.status() == kOk) {
      size_ = 0;
      total_ = http_.info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
    }
    std::error_code reported_by_fopen;
    for (const fs::path& path : {request_.partial, request_.version})
      fs::create_directories(path.parent_path(), reported_by_fopen);
    file_.reset(std::fopen(request_.partial.c_str(), size_ > 0 ? "ab" : "wb"));
    if (!file_) write_errno_ = errno;
    version_ = http_.version();
    if (size_ == 0) std::ofstream(request_.version) << version_;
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
  std::string version_;
  Progress progress_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  Exchange http_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  curl_off_t size_ = 0;
  curl_off_t total_ = -1;
  int write_errno_ = 0;
  bool wrong_range_ = false;
  bool is_web_page_ = false;
};

}  // namespace

Downloaded download(const Request& request) {
  Patience patience;
  for (curl_off_t furthest = 0;;) {
    std::optional<Attempt> attempt(request);
    furthest = std::max(furthest, attempt->size());
    const std::optional<Failure> failure = attempt->perform();
    if (!failure) return attempt->result();
    if (attempt->was_answered()) patience.note_answer();
    if (attempt->size() > furthest) patience.note_progress();
    furthest = std::max(furthest, attempt->size());
    attempt.reset();
    patience.wait_after(*failure, furthest > 0 ? "; run the command again to resume" : "; try again later");
  }
}

std::string current_version(const Address& address) {
  for (Patience patience;;) {
    Exchange http(address);
    const CURLcode code = peek(http);
    if (http.status() == kOk || http.status() == kPartialContent) return http.version();
    const Failure failure = http.failure(code);
    if (failure.kind == Failure::Kind::lasting) return "";
    patience.wait_after(failure);
  }
}

}  // namespace weft::fetch
