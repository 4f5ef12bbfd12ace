#pragma once

#include "preprocess/radar_detections.hpp"

/// A training-free descriptor for radar retrieval: a band-pass filtered polar image of landmarks.
/// Unlike a pooled descriptor, it can be compared within a radar's field of view alone.
namespace polarloc {

inline constexpr int kSignatureRingCount = 32;
inline constexpr int kSignatureSectorCount = 64;
/// The discrete Fourier transform along each ring, without its highest frequency: a column has the
/// real parts and then the imaginary ones.
template <typename T>
using SignatureSpectra = Eigen::Matrix<T, kSignatureSectorCount, kSignatureRingCount>;

/// What a radar would see from a place, in every direction.
struct PlaceSignature {
  explicit PlaceSignature(const Geometry& place);

  SignatureSpectra<std::int8_t> spectra;
  /// The cumulative squared norm of the sectors over two revolutions, in the unit of `spectra`.
  std::array<float, std::size_t{2} * kSignatureSectorCount + 1> cumulative_energies;
};

class QuerySignature {
 public:
  struct Correlation {
    float value;  ///< From -1 to 1.
    float yaw;    ///< Of `T_query_place`.
  };

  /// As if the radar were moved by `offset` in its own frame.
  QuerySignature(const RadarView& radar, const Cloud& detections, const Eigen::Vector2f& offset);

  /// The normalised cross-correlation within the field of view, at the best yaw.
  [[nodiscard]] Correlation correlate(const PlaceSignature& place) const;

 private:
  SignatureSpectra<float> spectra_;
  int first_sector_;  ///< Of the field of view.
  int sector_count_;
};

}  // namespace polarloc
