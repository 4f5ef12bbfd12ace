#include "command_line.hpp"

int main(int argc, char** argv) { return polarloc::cli::run_command_line(argc, argv); }
