#include "descriptor/transformer_kernels.hpp"

#include <numeric>

#include "support.hpp"

namespace polarloc::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

std::vector<float> random_values(std::size_t count, float size, Random& random) {
  std::vector<float> values(count);
  for (float& value : values) value = random.uniform_symmetric(size);
  return values;
}

std::vector<float> plain_attention(const AttentionSizes& sizes, const AttentionOperands& in) {
  const auto [tokens, heads, depth] = sizes;
  std::vector<float> outputs(tokens * heads * depth);
  for (std::size_t h = 0; h < heads; ++h) {
    const auto row = [&, pitch = heads * depth, size = depth](auto* all, std::size_t token) {
      return Eigen::VectorXf::Map(all + token * pitch + h * size, static_cast<Eigen::Index>(size));
    };
    for (std::size_t i = 0; i < tokens; ++i) {
      std::vector<double> shares(tokens);
      for (std::size_t j = 0; j < tokens; ++j) {
        shares[j] = std::exp(row(in.queries, i).dot(row(in.keys, j)) / std::sqrt(depth) +
                             in.biases[h * tokens + (j + tokens - i) % tokens]);
      }
      const double sum = std::reduce(shares.begin(), shares.end());
      for (std::size_t j = 0; j < tokens; ++j)
        row(outputs.data(), i) += static_cast<float>(shares[j] / sum) * row(in.values, j);
    }
  }
  return outputs;
}

TEST(TransformerKernels, AttentionFollowsItsEquationAtAnySize) {
  Random random(1);
  for (const AttentionSizes sizes :
       {AttentionSizes{180, 2, 32}, {1, 1, 1}, {53, 3, 7}, {48, 1, 4}}) {
    const std::size_t count = sizes.tokens * sizes.heads * sizes.depth;
    const std::vector<float> all = random_values(4 * count, 3, random);
    const AttentionOperands in{all.data(), &all[count], &all[2 * count], &all[3 * count]};
    const std::vector<float> expected = plain_attention(sizes, in);
    run_on_every_vector_target([&] {
      std::vector<float> found(count);
      circular_attention(sizes, in, found.data());
      EXPECT_THAT(found, Pointwise(FloatNear(1e-2F), expected));
    });
  }
}

TEST(TransformerKernels, AttentionDoesNotOverflowWhenEveryValueIsTheLargest) {
  for (const AttentionSizes sizes : {AttentionSizes{180, 1, 32}, {2, 1, 2}, {1'001, 1, 65}}) {
    const std::vector<float> same(sizes.tokens * sizes.depth, -7);
    run_on_every_vector_target([&] {
      std::vector<float> found(same.size());
      circular_attention(sizes, {same.data(), same.data(), same.data(), same.data()}, found.data());
      EXPECT_THAT(found, Pointwise(FloatNear(1e-3F), same));
    });
  }
}

}  // namespace
}  // namespace polarloc::test
