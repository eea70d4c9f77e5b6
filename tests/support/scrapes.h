/* What vLLM's /metrics would have said of a replay. */
#ifndef TESTS_SUPPORT_SCRAPES_H
#define TESTS_SUPPORT_SCRAPES_H

#include "tests/support/testing.h"

typedef struct {
    const char *model_name;
    int64_t num_gpu_blocks;
    int replica;
    double time_s;
    bool has_timestamps;
} ScrapeOf;

/* `rows` is the CSV of `kvsim run --requests`. */
const char *scrape_of_replay(Arena *arena, const char *rows, ScrapeOf of);

#endif
