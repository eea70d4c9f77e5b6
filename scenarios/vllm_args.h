/* --vllm-args: a whole `vllm serve` line, pasted. Its flags that kvsim models become options. The
 * others are listed by name, never with their values, which may be secrets. */
#ifndef SCENARIOS_VLLM_ARGS_H
#define SCENARIOS_VLLM_ARGS_H

#include "scenarios/notes.h"
#include "scenarios/scenario.h"

/* With `replace`, the line wins over options that are already set. Flags with no bearing on the
 * simulation get a note, and those that matter but are not modelled get a warning. */
bool vllm_args_apply(Arena *arena, Scenario *scenario, const char *line, bool replace, Notes *notes,
                     KvsimError *error);

/* Whether this is a flag of vLLM that only --vllm-args takes. */
bool vllm_args_knows(Arena *arena, const char *flag);

#endif
