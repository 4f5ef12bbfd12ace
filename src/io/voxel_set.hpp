#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <unordered_map>

#include "core/files.hpp"

namespace polarloc {

/// A set of voxels in bounded memory: the least recently used tiles are moved to a temporary file.
class VoxelSet {
 public:
  using Voxel = std::array<std::int64_t, 3>;
  /// About 50 MB.
  static constexpr std::size_t kDefaultMaxBlockCount = 1 << 19;

  /// The temporary file is beside `output_file`, since /tmp may be in memory.
  explicit VoxelSet(std::filesystem::path output_file,
                    std::size_t max_block_count = kDefaultMaxBlockCount)
      : output_file_(std::move(output_file)), max_block_count_(max_block_count) {}

  /// Returns whether the voxel is new.
  bool insert(const Voxel& voxel);
  /// Evicts tiles if too many blocks are in memory. Call it between scans.
  void limit_memory();
  [[nodiscard]] std::size_t get_resident_block_count() const { return block_count_; }

 private:
  /// A block has 8^3 voxels, and a tile has 32^3 blocks.
  using Block = std::bitset<512>;

  struct Tile {
    std::unordered_map<std::uint32_t, Block> blocks = {};
    std::uint64_t last_use = 0;
    /// Where its blocks are in the file, if the count is not 0.
    std::streamoff file_offset = 0;
    std::size_t evicted_block_count = 0;
  };

  Tile& load_tile(const Voxel& tile_index);
  void evict_tile(Tile& tile);
  void check_stream() const;

  std::filesystem::path output_file_;
  std::size_t max_block_count_;
  std::optional<AtomicFile> temporary_file_;
  std::fstream stream_;
  std::map<Voxel, Tile> tiles_;
  std::size_t block_count_ = 0;
  std::uint64_t use_count_ = 0;
  /// Consecutive points are mostly in one tile, and often in one block.
  Voxel last_block_index_ = {};
  Tile* last_tile_ = nullptr;
  Block* last_block_ = nullptr;
};

}  // namespace polarloc
