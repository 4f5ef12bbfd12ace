#pragma once

#include "polarloc/error.hpp"
#include "polarloc/loop_detector.hpp"
#include "polarloc/map.hpp"
#include "polarloc/match.hpp"
#include "polarloc/model.hpp"
#include "polarloc/output_file.hpp"
#include "polarloc/radar.hpp"
#include "polarloc/registration.hpp"
#include "polarloc/scan.hpp"
#include "polarloc/sequence.hpp"
#include "polarloc/track.hpp"
