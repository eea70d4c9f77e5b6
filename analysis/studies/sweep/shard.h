/* One process's share of a sweep's points. */
#ifndef ANALYSIS_STUDIES_SWEEP_SHARD_H
#define ANALYSIS_STUDIES_SWEEP_SHARD_H

#include "sim/base/error.h"

enum {
    MAX_SHARDS = 100000
};

typedef struct {
    size_t index; /* from 1 */
    size_t count;
} SweepShard;

/* "2/8". */
bool shard_parse(const char *text, SweepShard *shard, KvsimError *error);

/* Which of `count` shards has the point. Points are assigned in turn, and each round starts one
 * shard further on, so that no shard gets every point of a slow value. */
static inline size_t shard_of(size_t point, size_t count)
{
    return count > 1 ? (point + point / count) % count + 1 : 1;
}

#endif
