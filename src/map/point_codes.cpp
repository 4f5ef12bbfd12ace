#include "map/point_codes.hpp"

#include <zstd.h>

#include <bit>
#include <cstring>
#include <memory>
#include <utility>

#include "core/errors.hpp"

namespace polarloc {
namespace {

/// The running sum of the gaps. Their lengths are unpredictable, so the loop does not branch on
/// them.
std::vector<std::uint32_t> decode_voxels(const std::vector<std::uint8_t>& gaps,
                                         std::uint32_t voxel_count) {
  std::vector<std::uint32_t> voxels(gaps.size() + 1);
  std::size_t count = 0;
  std::uint64_t sum = 0;
  std::uint64_t shift = 0;
  for (const std::uint64_t byte : gaps) {
    if (shift > 21) throw_corrupt_geometry();
    sum += (byte & 127) << shift;
    voxels[count] = static_cast<std::uint32_t>(sum);
    count += 1 - (byte >> 7);
    shift = (shift + 7) & -(byte >> 7);
  }
  if (sum >= voxel_count) throw_corrupt_geometry();
  voxels.resize(count);
  return voxels;
}

}  // namespace

void throw_corrupt_geometry() { throw_error("is corrupt: a place's geometry cannot be decoded"); }

void append_zstd_frame(std::string& out, std::string_view stream) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  const std::size_t start = out.size();
  out.resize(start + ZSTD_compressBound(stream.size()));
  // Entropy coding gives nearly all of the compression. Short matches would only cost time.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, 7);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_hashLog, 6);
  const std::size_t size =
      ZSTD_compress2(context.get(), &out[start], out.size() - start, stream.data(), stream.size());
  if (ZSTD_isError(size) != 0) throw_error("zstd: {}", ZSTD_getErrorName(size));
  out.resize(start + size);
}

std::vector<std::uint8_t> read_zstd_frame(std::string_view& bytes, std::size_t max_stream_bytes) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const std::size_t compressed_size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (ZSTD_isError(compressed_size) != 0 || size > max_stream_bytes) throw_corrupt_geometry();
  std::vector<std::uint8_t> stream(size);
  if (ZSTD_decompressDCtx(context.get(), stream.data(), size, &bytes.front(), compressed_size) !=
      size)
    throw_corrupt_geometry();
  bytes.remove_prefix(compressed_size);
  return stream;
}

void append_point_codes(std::string& out, std::span<const std::uint64_t> codes) {
  // Each stream has statistics of its own, so each gets a zstd frame of its own.
  std::string gaps(sizeof(std::uint32_t) * codes.size(), 0);
  std::string planar(codes.size(), 0);
  std::string vertical(codes.size(), 0);
  char* gaps_end = gaps.data();
  std::uint64_t previous_voxel = 0;
  for (const std::uint64_t code : codes) {
    const auto gap =
        static_cast<std::uint32_t>((code >> 9) - std::exchange(previous_voxel, code >> 9));
    // LEB128 of up to 28 bits, without a branch on its length.
    const std::uint32_t digits =
        (gap & 0x7f) | (gap << 1 & 0x7f00) | (gap << 2 & 0x7f0000) | (gap << 3 & 0x7f000000);
    const int last_byte = (std::bit_width(digits | 1) - 1) / 8;
    const std::uint32_t bytes = digits | (0x808080 & ((1U << 8 * last_byte) - 1));
    std::memcpy(gaps_end, &bytes, sizeof(bytes));
    gaps_end += last_byte + 1;
  }
  gaps.resize(gaps_end - gaps.data());
  std::ranges::transform(codes, planar.begin(),
                         [](std::uint64_t code) { return static_cast<char>(code >> 3 & 63); });
  std::ranges::transform(codes, vertical.begin(),
                         [](std::uint64_t code) { return static_cast<char>(code & 7); });
  for (const std::string* stream : {&gaps, &planar, &vertical}) append_zstd_frame(out, *stream);
}

PointCodes read_point_codes(std::string_view& bytes, std::size_t max_stream_bytes,
                            std::uint32_t voxel_count) {
  PointCodes codes{.voxels = decode_voxels(read_zstd_frame(bytes, max_stream_bytes), voxel_count),
                   .planar = read_zstd_frame(bytes, max_stream_bytes),
                   .vertical = read_zstd_frame(bytes, max_stream_bytes)};
  const std::size_t count = codes.voxels.size();
  if (codes.planar.size() != count || codes.vertical.size() != count || count == max_stream_bytes)
    throw_corrupt_geometry();
  return codes;
}

}  // namespace polarloc
