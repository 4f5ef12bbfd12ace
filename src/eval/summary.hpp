#pragma once

#include <string>

#include "eval/protocols.hpp"
#include "eval/scores.hpp"

/// Scores with their protocol, for people and for programs.
namespace polarloc::eval {

std::string format_scores_text(const Protocol& protocol, const Scores& scores);
std::string format_scores_json(const Protocol& protocol, const Scores& scores);

}  // namespace polarloc::eval
