#include "map/index.hpp"

#include <future>

#include "support.hpp"

namespace polarloc::test {
namespace {

constexpr int kDimensionCount = 24;
constexpr int kCount = 2'000;
constexpr int kQueryCount = 50;

class IndexTest : public testing::Test {
 protected:
  IndexTest() : descriptors(kDimensionCount, kCount + kQueryCount) {
    Random random(1);
    for (float& value : descriptors.reshaped()) value = random.normal();
    descriptors.colwise().normalize();
    add_descriptors(index);
  }

  [[nodiscard]] std::span<const float> get_descriptor(int i) const {
    return {&descriptors(0, i), kDimensionCount};
  }

  void add_descriptors(Index& empty_index) const {
    for (int i = 0; i < kCount; ++i) empty_index.add(get_descriptor(i));
  }

  /// The fraction of the brute-force ten nearest that `tested_index` returns.
  [[nodiscard]] double measure_recall(const Index& tested_index, int limit) const {
    int hit_count = 0;
    for (int query = kCount; query < kCount + kQueryCount; ++query) {
      Eigen::VectorXf similarities =
          descriptors.leftCols(limit).transpose() * descriptors.col(query);
      for (int i = 0; i < limit; ++i) similarities[i] -= tested_index.is_removed(i) ? 2 : 0;
      Eigen::VectorXf sorted = similarities;
      std::ranges::sort(sorted, std::greater());
      const std::vector<Index::Hit> hits = tested_index.search(get_descriptor(query), 10, limit);
      EXPECT_TRUE(std::ranges::is_sorted(hits, std::greater(), &Index::Hit::similarity));
      for (const Index::Hit& hit : hits) {
        EXPECT_LT(hit.index, limit);
        EXPECT_FALSE(tested_index.is_removed(hit.index));
        hit_count += similarities[static_cast<int>(hit.index) % limit] > sorted[10] ? 1 : 0;
      }
    }
    return hit_count / (10.0 * kQueryCount);
  }

  Eigen::MatrixXf descriptors;
  Index index{kDimensionCount};
};

TEST_F(IndexTest, ExactSearchAgreesWithBruteForce) {
  EXPECT_EQ(measure_recall(index, kCount), 1);
  EXPECT_EQ(measure_recall(index, 300), 1);
  EXPECT_TRUE(index.search(get_descriptor(0), 10, 0).empty());
}

TEST_F(IndexTest, SearchCoversTheGraphAndLaterDescriptorsUpToTheLimit) {
  index.get_graph().grow_to(1'500);
  EXPECT_EQ(index.get_graph().size(), 1'500U);
  for (const int limit : {kCount, 1'700, 1'500, 700, 100})
    EXPECT_GE(measure_recall(index, limit), 0.99);
}

TEST_F(IndexTest, RemovalLeavesTheGraphUnchanged) {
  index.get_graph().grow_to(1'500);
  const std::string original_graph = index.get_graph().serialise();
  for (int i = 0; i < kCount; i += 2) index.remove(i);
  EXPECT_GE(measure_recall(index, kCount), 0.99);
  EXPECT_TRUE(index.get_graph().serialise() == original_graph);
}

TEST_F(IndexTest, MoreThreadsThanWorkspacesSearchConcurrently) {
  index.get_graph().grow_to(kCount);
  const double expected_recall = measure_recall(index, kCount);
  std::vector<std::future<double>> recalls(std::thread::hardware_concurrency() + 2);
  for (auto& recall : recalls)
    recall = std::async(std::launch::async, [&] { return measure_recall(index, kCount); });
  for (auto& recall : recalls) EXPECT_EQ(recall.get(), expected_recall);
}

TEST_F(IndexTest, ASerialisedGraphLoadsAndAMalformedOneIsRejected) {
  index.get_graph().grow_to(1'800);
  const std::string valid = index.get_graph().serialise();
  std::string out_of_range = valid;
  out_of_range.replace((2 + 1'800) * sizeof(std::int32_t), 4, "\xff\xff\xff\x7f");
  for (const std::string& bytes :
       {valid, out_of_range, valid.substr(0, valid.size() / 2), std::string()}) {
    Index reopened(kDimensionCount);
    add_descriptors(reopened);
    EXPECT_EQ(reopened.get_graph().deserialise(bytes), bytes == valid);
    EXPECT_EQ(reopened.get_graph().serialise() == valid, bytes == valid);
    EXPECT_GE(measure_recall(reopened, kCount), 0.99);
    reopened.get_graph().grow_to(kCount);
    EXPECT_GE(measure_recall(reopened, kCount), 0.99);
  }
}

}  // namespace
}  // namespace polarloc::test
