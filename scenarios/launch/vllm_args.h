/* --vllm-args: a whole `vllm serve` line, pasted. Its flags that kvsim models become options. The
 * others are listed by name, never with their values, which may be secrets. */
#ifndef SCENARIOS_LAUNCH_VLLM_ARGS_H
#define SCENARIOS_LAUNCH_VLLM_ARGS_H

#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"
#include "scenarios/parse/shell_words.h"

/* With `replace`, the line wins over options that are already set. Flags with no bearing on the
 * simulation get a note, and those that matter but are not modelled get a warning. */
bool vllm_args_apply(Arena *arena, Scenario *scenario, const char *line, bool replace, Notes *notes,
                     KvsimError *error);

/* How many of these words are a flag of vLLM that is no option of kvsim, with its values. Only
 * known flags count, so that a misspelt option is still an error. */
size_t vllm_flag_length(Arena *arena, const char *const *words, size_t count);

/* Applies such flags as a line that wins. */
bool vllm_flags_apply(Arena *arena, Scenario *scenario, const ShellWords *flags, Notes *notes,
                      KvsimError *error);

#endif
