/* Keeps a command from writing over a file that it reads. */
#ifndef ANALYSIS_CLI_INPUTS_H
#define ANALYSIS_CLI_INPUTS_H

#include "analysis/cli/command.h"

/* Fails if an output of the study is one of its inputs, under any name. */
bool spare_inputs(const Command *command, const Study *study, KvsimError *error);

#endif
