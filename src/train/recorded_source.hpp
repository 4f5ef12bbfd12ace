#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "descriptor/grid.hpp"
#include "io/radar_sequence.hpp"
#include "train/batch.hpp"
#include "train/recipe.hpp"

namespace polarloc::train {

struct TrainingSequence {
  Sequence sequence;
  Poses poses;
  ScanOptions options = {};
  int world = 0;  ///< Sequences with the same value have poses in the same frame.
  bool held_out = false;
  std::optional<RadarSequence> radar = {};  ///< Then `sequence` is its frames.
};

/// Reads each batch from disk as it is needed, and keeps only the poses in memory.
///
/// If no sequence is held out, the area at one end of the site is. Either way, nothing within
/// `kMinSeparationMetres` of a held-out scan is trained on.
class RecordedSource : public BatchSource {
 public:
  static constexpr double kMinSeparationMetres = 30;
  using WarningCallback = std::function<void(const std::string&)>;

  /// Throws, with the cause, if the sequences give nothing to train or to validate on.
  /// `warning_callback` is called once for each unreadable scan, which a neighbour replaces.
  RecordedSource(Recipe recipe, std::vector<TrainingSequence> sequences,
                 WarningCallback warning_callback);

  Batch create_batch(int step) override;
  [[nodiscard]] Batch create_validation_set(int place_count) const override;
  [[nodiscard]] std::size_t count_scans() const override { return training_.get_scans().size(); }
  [[nodiscard]] std::string get_key() const override { return key_; }

  /// A scan with a pose.
  struct PosedScan {
    int world;
    Eigen::Vector2d position;
    std::size_t sequence_index;
    std::size_t scan_index;
    bool radar;
  };

  /// Scans, sorted for radius searches.
  class PosedScanIndex {
   public:
    PosedScanIndex() = default;
    explicit PosedScanIndex(std::vector<PosedScan> scans);
    [[nodiscard]] const std::vector<PosedScan>& get_scans() const { return scans_; }
    /// Without `centre` itself. It stops after `limit`.
    [[nodiscard]] std::vector<PosedScan> search_radius(const PosedScan& centre, double radius,
                                                       std::size_t limit = SIZE_MAX) const;

   private:
    std::vector<PosedScan> scans_;
  };

  [[nodiscard]] const PosedScanIndex& get_training_scans() const { return training_; }
  [[nodiscard]] const PosedScanIndex& get_validation_scans() const { return held_out_; }

 private:
  /// The scans to try for one view, in order.
  struct ViewCandidates {
    std::vector<PosedScan> scans;
    bool is_query = false;
  };

  /// The scans from one kind of sensor that show the place, and are not the place itself.
  [[nodiscard]] std::vector<PosedScan> find_positives(const PosedScanIndex& index,
                                                      const PosedScan& place, bool radar) const;
  /// Whether it is a LiDAR scan with all of the positives that the recipe needs.
  [[nodiscard]] bool is_anchor(const PosedScanIndex& index, const PosedScan& scan) const;
  [[nodiscard]] Batch load_views(const std::vector<ViewCandidates>& view_candidates) const;

  Recipe recipe_;
  std::vector<TrainingSequence> sequences_;
  WarningCallback warning_callback_;
  std::string key_;
  PosedScanIndex training_;
  PosedScanIndex held_out_;
  std::vector<PosedScan> anchors_;  ///< The training scans that have a positive.
  mutable std::mutex mutex_;        ///< Guards `unreadable_` and `warning_callback_`.
  mutable std::set<std::string> unreadable_;
};

}  // namespace polarloc::train
