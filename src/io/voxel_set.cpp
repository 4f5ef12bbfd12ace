#include "io/voxel_set.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace polarloc {
namespace {

VoxelSet::Voxel shift_voxel(const VoxelSet::Voxel& voxel, int bit_count) {
  return {voxel[0] >> bit_count, voxel[1] >> bit_count, voxel[2] >> bit_count};
}

std::uint32_t pack_low_bits(const VoxelSet::Voxel& voxel, int bit_count) {
  const std::int64_t mask = (1 << bit_count) - 1;
  return ((voxel[0] & mask) << bit_count | (voxel[1] & mask)) << bit_count | (voxel[2] & mask);
}

}  // namespace

bool VoxelSet::insert(const Voxel& voxel) {
  const Voxel block_index = shift_voxel(voxel, 3);
  if (last_tile_ == nullptr || block_index != last_block_index_) {
    if (last_tile_ == nullptr || shift_voxel(block_index, 5) != shift_voxel(last_block_index_, 5))
      last_tile_ = &load_tile(shift_voxel(block_index, 5));
    const auto [entry, is_new] = last_tile_->blocks.try_emplace(pack_low_bits(block_index, 5));
    block_count_ += is_new ? 1 : 0;
    last_block_ = &entry->second;
    last_block_index_ = block_index;
  }
  Block::reference bit = (*last_block_)[pack_low_bits(voxel, 3)];
  if (bit) return false;
  bit = true;
  return true;
}

VoxelSet::Tile& VoxelSet::load_tile(const Voxel& tile_index) {
  Tile& tile = tiles_[tile_index];
  tile.last_use = ++use_count_;
  if (tile.evicted_block_count == 0) return tile;
  stream_.seekg(tile.file_offset);
  for (; tile.evicted_block_count > 0; --tile.evicted_block_count, ++block_count_) {
    std::uint32_t key = 0;
    stream_.read(reinterpret_cast<char*>(&key), sizeof(key));
    stream_.read(reinterpret_cast<char*>(&tile.blocks[key]), sizeof(Block));
  }
  check_stream();
  return tile;
}

void VoxelSet::evict_tile(Tile& tile) {
  if (!temporary_file_) {
    stream_.open(temporary_file_.emplace(output_file_).path(),
                 std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
  }
  tile.file_offset = stream_.seekp(0, std::ios::end).tellp();
  tile.evicted_block_count = tile.blocks.size();
  for (const auto& [key, block] : tile.blocks) {
    stream_.write(reinterpret_cast<const char*>(&key), sizeof(key));
    stream_.write(reinterpret_cast<const char*>(&block), sizeof(block));
  }
  check_stream();
  block_count_ -= tile.blocks.size();
  tile.blocks = decltype(tile.blocks)();
}

void VoxelSet::limit_memory() {
  if (block_count_ <= max_block_count_) return;
  std::vector<Tile*> resident;
  for (auto& [index, tile] : tiles_) {
    if (!tile.blocks.empty()) resident.push_back(&tile);
  }
  std::ranges::sort(resident, {}, &Tile::last_use);
  for (Tile* const tile : resident) {
    if (block_count_ > max_block_count_ / 4 * 3) evict_tile(*tile);
  }
  last_tile_ = nullptr;
}

void VoxelSet::check_stream() const {
  if (!stream_) {
    throw_error("{}: cannot be written: {}", output_file_.string(),
                std::generic_category().message(errno));
  }
}

}  // namespace polarloc
