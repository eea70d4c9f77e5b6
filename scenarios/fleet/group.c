#include "scenarios/fleet/group.h"

#include <math.h>

#include "scenarios/fleet/offload.h"

int64_t group_block_bytes(const ReplicaGroup *group)
{
    return group->config->engine.block_bytes *
           offload_copies_merged(group->scenario, group->hardware);
}

void group_describe(Arena *arena, const ReplicaGroup *group, cJSON *object)
{
    const KvsimEngine *engine = &group->config->engine;
    const double blocks = (double)engine->kv_blocks;
    const double block_bytes = (double)group_block_bytes(group);
    hardware_describe(arena, group->hardware, object);
    json_add_integer(arena, object, "replicas", group->config->fleet.replicas);
    json_add_integer(arena, object, "block_size", engine->block_size);
    json_add_number(arena, object, "kv_blocks", blocks);
    json_add_integer(arena, object, "kv_tokens", group->hardware->kv_tokens);
    json_add_number(arena, object, "kv_bytes", block_bytes > 0 ? blocks * block_bytes : NAN);
    json_add_number(arena, object, "max_model_len",
                    engine->max_model_len > 0 ? (double)engine->max_model_len : NAN);
    json_add_integer(arena, object, "ranks_per_replica", group_ranks(group));
    json_add_bool(arena, object, "lockstep",
                  group_ranks(group) > 1 && group->config->data_parallel_lockstep);
    json_add_string(arena, object, "router", group->config->fleet.router);
}
