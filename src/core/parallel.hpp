#pragma once

#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <optional>
#include <utility>
#include <vector>

#include "core/tsan_annotations.hpp"

namespace polarloc {

/// Runs `produce(i)` for i below `count` on all threads, and `consume(i, result)` serially in index
/// order. At most `buffer_size` results for each thread exist at once.
template <typename Produce, typename Consume>
void for_each_ordered(std::size_t count, const Produce& produce, const Consume& consume,
                      std::size_t buffer_size = 8) {
  using Mode = tbb::filter_mode;
  std::vector<std::optional<std::invoke_result_t<Produce, std::size_t>>> slots(
      buffer_size * tbb::this_task_arena::max_concurrency());
  std::size_t next = 0;
  const auto generate_index = [&](tbb::flow_control& flow) {
    const TaskScope task;
    const OrderedScope serial_order(&next);
    if (next == count) flow.stop();
    return next == count ? count : next++;
  };
  const auto fill_slot = [&](std::size_t i) {
    const TaskScope task;
    const OrderedScope slot_order(&slots[i % slots.size()]);
    slots[i % slots.size()].emplace(produce(i));
    return i;
  };
  const auto drain_slot = [&](std::size_t i) {
    const TaskScope task;
    const OrderedScope serial_order(&slots), slot_order(&slots[i % slots.size()]);
    if (const auto result = std::exchange(slots[i % slots.size()], std::nullopt))
      consume(i, *result);
  };
  const auto stages = tbb::make_filter<void, std::size_t>(Mode::serial_in_order, generate_index) &
                      tbb::make_filter<std::size_t, std::size_t>(Mode::parallel, fill_slot) &
                      tbb::make_filter<std::size_t, void>(Mode::serial_in_order, drain_slot);
  const LaunchScope launch;
  tbb::parallel_pipeline(slots.size(), stages);
}

/// Runs `work(i)` for i below `count` on all threads.
template <typename Work>
void for_each_parallel(std::size_t count, const Work& work) {
  for_each_ordered(
      count, [&](std::size_t i) { return work(i), true; }, [](std::size_t, bool) {}, count + 1);
}

}  // namespace polarloc
