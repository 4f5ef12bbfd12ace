#pragma once

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

/// The thread sanitizer cannot see the order that TBB's library gives to tasks, so these scopes
/// tell it. In any other build they do nothing.
namespace polarloc {

#ifdef __SANITIZE_THREAD__

/// Happens after every earlier scope with the same key.
struct OrderedScope {
  explicit OrderedScope(void* scope_key) : key(scope_key) { __tsan_acquire(key); }
  ~OrderedScope() { __tsan_release(key); }

  void* key;
};

/// Around the call that runs tasks.
struct LaunchScope {
  LaunchScope() { __tsan_release(&start_key); }
  ~LaunchScope() { __tsan_acquire(&end_key); }

  static inline char start_key, end_key;
};

/// Ordered within its `LaunchScope`, and unordered with other tasks.
struct TaskScope {
  TaskScope() { __tsan_acquire(&LaunchScope::start_key); }
  ~TaskScope() { __tsan_release(&LaunchScope::end_key); }
};

#else

struct [[maybe_unused]] OrderedScope {
  explicit OrderedScope(void* /*key*/) {}
};
struct [[maybe_unused]] LaunchScope {};
struct [[maybe_unused]] TaskScope {};

#endif

}  // namespace polarloc
