#pragma once

#include <cstddef>

/// The attention of an int8 model's Transformer, which takes 14 standard operators.
namespace polarloc {

struct AttentionSizes {
  std::size_t tokens;
  std::size_t heads;
  std::size_t depth;  ///< Channels of one head.
};

struct AttentionOperands {
  /// Each is [tokens, heads, depth].
  const float* queries;
  const float* keys;
  const float* values;
  const float* biases;  ///< [heads, tokens]. Query i and key j take entry (j - i) mod tokens.
};

/// For each head, softmax(queries keys^T / sqrt(depth) + bias) values, laid out as the queries are.
/// It multiplies 16-bit integers. Its error is below that of quantising the values to 8 bits.
void circular_attention(const AttentionSizes& sizes, const AttentionOperands& operands,
                        float* outputs);

}  // namespace polarloc
