/* --local-prefill: the rule by which a router has a decoder prefill for itself. */
#ifndef SCENARIOS_FLEET_LOCAL_PREFILL_H
#define SCENARIOS_FLEET_LOCAL_PREFILL_H

#include "sim/base/arena.h"

/* From "never", or "llm-d" or "dynamo" with their settings. */
bool local_prefill_parse(Arena *arena, const char *text, KvsimLocalPrefill *local,
                         KvsimError *error);

#endif
