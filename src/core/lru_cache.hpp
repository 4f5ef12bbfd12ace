#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

namespace polarloc {

/// A thread-safe cache that evicts the least recently used values above `max_byte_count`.
/// `count_bytes(value)` gives a value's size.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(std::size_t max_byte_count) : max_byte_count_(max_byte_count) {}

  /// `create` runs without the lock, so two threads may both create one value.
  template <typename Create>
  std::shared_ptr<const Value> get_or_create(const Key& key, const Create& create) {
    std::unique_lock lock(mutex_);
    if (const auto entry = index_.find(key); entry != index_.end()) {
      entries_.splice(entries_.begin(), entries_, entry->second);
      return entries_.front().second;
    }
    lock.unlock();
    auto value = std::make_shared<const Value>(create());
    lock.lock();
    if (index_.contains(key)) return value;
    entries_.emplace_front(key, value);
    index_.emplace(key, entries_.begin());
    byte_count_ += count_bytes(*value);
    for (; byte_count_ > max_byte_count_; entries_.pop_back()) {
      byte_count_ -= count_bytes(*entries_.back().second);
      index_.erase(entries_.back().first);
    }
    return value;
  }

 private:
  using Entries = std::list<std::pair<Key, std::shared_ptr<const Value>>>;

  std::size_t max_byte_count_;
  std::mutex mutex_;
  Entries entries_;  ///< The most recently used is first.
  std::map<Key, typename Entries::iterator> index_;
  std::size_t byte_count_ = 0;
};

}  // namespace polarloc
