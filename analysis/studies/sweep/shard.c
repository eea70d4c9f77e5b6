#include "analysis/studies/sweep/shard.h"

#include <stdlib.h>
#include <string.h>

/* The digits at the start of `text`; what follows them is left in `end`. */
static size_t leading_number(const char *text, const char **end)
{
    *end = text + strspn(text, "0123456789");
    return *end > text ? (size_t)strtoull(text, NULL, 10) : SIZE_MAX;
}

bool shard_parse(const char *text, SweepShard *shard, KvsimError *error)
{
    const char *end = NULL;
    shard->index = leading_number(text, &end);
    shard->count = *end == '/' ? leading_number(end + 1, &end) : SIZE_MAX;
    if (*end != '\0' || shard->index == SIZE_MAX || shard->count > MAX_SHARDS) {
        return FAIL(error, "--shard %.40s: write it as I/N, such as 2/8, with N at most %d", text,
                    MAX_SHARDS);
    }
    return (shard->index >= 1 && shard->index <= shard->count) ||
           FAIL(error, "--shard %.40s: shards count from 1, so I runs from 1 to N", text);
}
