/* The options that join prefillers to decoders: the link between them, when a decoder prefills for
 * itself, and the pairs of them that cannot work together. */
#ifndef SCENARIOS_FLEET_DISAGGREGATION_H
#define SCENARIOS_FLEET_DISAGGREGATION_H

#include "scenarios/fleet/group.h"

/* Sets the defaults that follow from disaggregation, and returns the prefillers' scenario. */
NEVER_NULL Scenario *disaggregation_prepare(Arena *arena, Scenario *scenario, Notes *notes);

/* Once both groups are configured: fills `prefill`, `kv_transfer` and `local_prefill` of the
 * decoders' configuration. */
bool disaggregation_configure(Arena *arena, const ReplicaGroup *decoders,
                              const ReplicaGroup *prefillers, KvsimConfig *config, Notes *notes,
                              KvsimError *error);

/* Adds "kv_transfer": {"time_s", "send_bytes_per_s", "receive_bytes_per_s"}, each of one rank. */
void disaggregation_describe(Arena *arena, const KvsimConfig *config, cJSON *setup);

#endif
