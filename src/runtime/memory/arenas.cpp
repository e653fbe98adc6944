#include "runtime/memory/arenas.h"

#include <algorithm>
#include <numeric>

namespace weft::runtime {
namespace {

std::vector<uint64_t> larger_of(std::vector<uint64_t> a, const std::vector<uint64_t>& b) {
  a.resize(std::max(a.size(), b.size()));
  for (size_t i = 0; i < b.size(); ++i) a[i] = std::max(a[i], b[i]);
  return a;
}

}  // namespace

Arenas::Arenas(Resources& resources, std::function<void()> on_move)
    : resources_(resources), on_move_(std::move(on_move)) {
  resources_.device().arena_users_.push_back(this);
}

Arenas::~Arenas() {
  std::erase(resources_.device().arena_users_, this);
  buffers_.clear();
  trim();
}

std::vector<Arenas*> Arenas::sharers() const {
  std::vector<Arenas*> found = resources_.device().arena_users_;
  std::erase_if(found, [&](const Arenas* other) { return other->set_ != set_; });
  return found;
}

// A session stays with its set for as long as it finds it free, so its bind groups last.
Arenas::Lease Arenas::lease() {
  if (!set_ || set_->is_leased) {
    const std::vector<Arenas*>& users = resources_.device().arena_users_;
    const auto idle =
        std::ranges::find_if(users, [](const Arenas* other) { return other->set_ && !other->set_->is_leased; });
    set_ = idle != users.end() ? (*idle)->set_ : std::make_shared<Set>();
    publish();
  }
  set_->is_leased = true;
  return {&set_->is_leased, [](bool* is_leased) { *is_leased = false; }};
}

uint64_t Arenas::bytes_with(const std::vector<uint64_t>& sizes) const {
  const std::vector<uint64_t> needs = larger_of(needs_, sizes);
  return std::accumulate(needs.begin(), needs.end(), uint64_t{0});
}

void Arenas::grow(const std::vector<uint64_t>& sizes) {
  needs_ = larger_of(needs_, sizes);
  resources_.set_activation_bytes(bytes_with({}));
  Buffers& buffers = set_->buffers;
  buffers.resize(std::max(buffers.size(), needs_.size()));
  // What is replaced goes first, or both would be held at once.
  for (size_t i = 0; i < needs_.size(); ++i) {
    if (buffers[i] && buffers[i]->size() < needs_[i]) buffers[i].reset();
  }
  publish();
  for (size_t i = 0; i < needs_.size(); ++i) {
    if (!buffers[i]) buffers[i] = resources_.allocate_shared(needs_[i]);
  }
  publish();
}

void Arenas::shrink() {
  needs_.clear();
  resources_.set_activation_bytes(0);
  trim();
}

void Arenas::discard() {
  if (set_) set_->buffers.clear();
  shrink();
}

// Drops the buffers that are larger than any session needs. Those who use them make smaller ones when they next run.
void Arenas::trim() {
  if (!set_) return;
  const std::vector<Arenas*> users = sharers();
  const bool is_anothers = set_->is_leased && std::ranges::count(users, this) == 0;
  std::vector<uint64_t> needs(set_->buffers.size());
  for (const Arenas* user : users) needs = larger_of(needs, user->needs_);
  for (size_t i = 0; i < set_->buffers.size() && !is_anothers; ++i) {
    if (set_->buffers[i] && set_->buffers[i]->size() > needs[i]) set_->buffers[i].reset();
  }
  publish();
}

void Arenas::publish() {
  for (Arenas* user : sharers()) {
    Buffers current = set_->buffers;
    current.resize(user->needs_.size());
    bool has_moved = false;
    for (size_t i = 0; i < user->buffers_.size(); ++i)
      has_moved |= user->buffers_[i] && (i >= current.size() || user->buffers_[i] != current[i]);
    user->buffers_ = std::move(current);
    if (has_moved) user->on_move_();
  }
}

}  // namespace weft::runtime
