/* From the words of a command line to a command and its scenario. */
#ifndef ANALYSIS_CLI_ARGUMENTS_H
#define ANALYSIS_CLI_ARGUMENTS_H

#include "analysis/cli/command.h"

typedef struct {
    const char *const *items;
    size_t count;
} Words;

/* Finds the command that the words start with, and takes its name off them. */
bool arguments_command(Arena *arena, Words *words, const Command **command, KvsimError *error);

/* Fills the study's scenario and arguments. Flags win over --vllm-args, which wins over the
 * scenario file. `notes` is told of the vLLM flags that were passed over. */
bool arguments_parse(const Command *command, Words words, Study *study, Notes *notes,
                     KvsimError *error);

#endif
