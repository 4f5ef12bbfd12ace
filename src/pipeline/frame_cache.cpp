#include "pipeline/frame_cache.hpp"

#include "polarloc/error.hpp"
#include "preprocess/submap.hpp"

namespace polarloc {

FrameCache::FrameCache(ScanReader reader, const PreprocessorOptions& options,
                       std::span<const std::size_t> indices)
    : reader_(std::move(reader)), options_(options) {
  for (const std::size_t index : indices) {
    ++slots_[index].remaining_use_count;
    for (const std::size_t predecessor : list_predecessors(index))
      ++slots_[predecessor].remaining_use_count;
  }
}

std::vector<std::size_t> FrameCache::list_predecessors(std::size_t index) const {
  // A Doppler velocity moves a sweep only if the scans' times are known.
  const bool uses_doppler =
      reader_.get_radar_kind().value_or(RadarKind::kScanning) != RadarKind::kScanning &&
      !reader_.get_sequence().times.empty();
  return select_submap_frames(std::span(reader_.get_stamps()).first(index + 1), options_,
                              uses_doppler);
}

std::shared_ptr<FrameCache::Entry> FrameCache::take_entry(std::size_t index) {
  const std::scoped_lock lock(mutex_);
  Slot& slot = slots_.at(index);
  if (!slot.entry) slot.entry = std::make_shared<Entry>();
  return --slot.remaining_use_count == 0 ? std::move(slot.entry) : slot.entry;
}

const FrameCache::Entry& FrameCache::load_entry(std::size_t index, Entry& entry) const {
  std::call_once(entry.once, [&] {
    try {
      entry.frame = reader_.read_frame(index);
      if (options_.deskew) deskew(entry.frame, std::span(reader_.get_stamps()).first(index + 1));
    } catch (const Error& error) {
      entry.error = error.what();
    }
  });
  return entry;
}

std::shared_ptr<const Frame> FrameCache::take_frame(std::size_t index) {
  const std::shared_ptr<Entry> current = take_entry(index);
  std::vector<std::pair<std::size_t, std::shared_ptr<Entry>>> predecessors;
  for (const std::size_t predecessor : list_predecessors(index))
    predecessors.emplace_back(predecessor, take_entry(predecessor));

  if (const auto& error = load_entry(index, *current).error) throw Error(*error);
  const Frame& frame = current->frame;
  if (predecessors.empty() || !needs_submap(frame)) return {current, &frame};
  std::vector<const Frame*> earlier;
  earlier.reserve(predecessors.size());
  for (const auto& [predecessor, entry] : predecessors)
    earlier.push_back(&load_entry(predecessor, *entry).frame);
  return std::make_shared<Frame>(build_submap(frame, earlier, options_));
}

}  // namespace polarloc
