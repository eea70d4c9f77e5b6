/* --vllm-args and --sglang-args: an engine's launch lines, pasted. The flags that kvsim models
 * become options. The others are listed by name, never with their values, which may be secrets. */
#ifndef SCENARIOS_LAUNCH_LAUNCH_H
#define SCENARIOS_LAUNCH_LAUNCH_H

#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"
#include "scenarios/parse/shell_words.h"

typedef enum {
    LINE_YIELDS,  /* to the options that are already set */
    LINE_WINS,    /* over them */
    LINE_OBSERVED /* it wins, and since a server ran it, what would be refused is only warned of */
} LineUse;

/* `text` is a line's flags, a whole line, or a script. A script's prefill lines become
 * --prefill-replicas and --prefill. Flags with no bearing on the simulation get a note, and those
 * that matter but are not modelled get a warning. A flag that asks for another scheduler or
 * deployment than kvsim has is refused. vLLM's version is taken from the scenario's --engine. */
bool vllm_args_apply(Arena *arena, Scenario *scenario, const char *text, LineUse use, Notes *notes,
                     KvsimError *error);
bool sglang_args_apply(Arena *arena, Scenario *scenario, const char *text, LineUse use,
                       Notes *notes, KvsimError *error);

/* Applies --prefill vllm-args=LINE or sglang-args=LINE, if there is one: what it sets differs on
 * the prefillers, and they take nothing from the decoders' line. Other --prefill options win over
 * it. */
bool prefill_args_apply(Arena *arena, Scenario *scenario, Notes *notes, KvsimError *error);

/* How many of these words are a flag of vLLM that is no option of kvsim, with its values. Only
 * flags that are spelt in full count, so that a misspelt option is still an error. */
size_t vllm_flag_length(Arena *arena, const char *const *words, size_t count);

/* Applies such flags as a line that wins. */
bool vllm_flags_apply(Arena *arena, Scenario *scenario, const ShellWords *flags, Notes *notes,
                      KvsimError *error);

#endif
