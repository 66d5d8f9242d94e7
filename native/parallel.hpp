// Shares a loop among threads. Release the GIL first, and touch no Python object within.

#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

// Calls `work(i)` for each i below `count`, on this thread and on up to `threads` − 1 new ones.
// An exception of any call is thrown here, once all of them have ended.
template <typename Work>
void parallel_for(std::size_t count, std::size_t threads, const Work& work) {
  std::atomic<std::size_t> next{0};
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(threads, count)) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}
