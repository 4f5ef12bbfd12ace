#include "io/voxel_set.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "support.hpp"

namespace polarloc {
namespace {

TEST(VoxelSet, MatchesAnOrderedSetWhileItEvictsTiles) {
  constexpr std::size_t kMaxBlockCount = 40;
  const test::TemporaryDirectory directory;
  VoxelSet voxels(directory.path() / "cloud.pcd", kMaxBlockCount);
  std::set<VoxelSet::Voxel> expected;
  std::mt19937 random(1);
  // Clusters lie across the corners of tiles, on both sides of the origin.
  std::uniform_int_distribution<std::int64_t> corner(-2, 2);
  std::uniform_int_distribution<std::int64_t> offset(-4, 4);
  for (int scan = 0; scan < 300; ++scan) {
    const std::int64_t x = 256 * corner(random);
    const std::int64_t y = 256 * corner(random);
    for (int i = 0; i < 100; ++i) {
      const VoxelSet::Voxel voxel{x + offset(random), y + offset(random), offset(random)};
      ASSERT_EQ(voxels.insert(voxel), expected.insert(voxel).second);
    }
    voxels.limit_memory();
    ASSERT_LE(voxels.get_resident_block_count(), kMaxBlockCount);
  }
}

}  // namespace
}  // namespace polarloc
