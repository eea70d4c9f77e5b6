/* The option that a search varies, as a grid of values. The index counts up as the service gets
 * harder to give: more load, or fewer replicas. One step is 1, or for a rate at most 1%. */
#ifndef ANALYSIS_STUDIES_CAPACITY_SEARCH_AXIS_H
#define ANALYSIS_STUDIES_CAPACITY_SEARCH_AXIS_H

#include "sim/base/arena.h"

enum {
    MAX_REPLICAS_TRIED = 4096
};

typedef enum {
    FIND_REPLICAS,
    FIND_KV_BLOCKS,
    FIND_RATE_SCALE,
    FIND_MAX_CONCURRENCY,
    FIND_CLIENTS,
    FIND_SESSIONS
} SearchAxisKind;

typedef struct {
    SearchAxisKind kind;
    const char *option;
    bool more_is_harder;
    /* The misses that an easier value may make better or worse. The rest come from load. */
    unsigned two_way_misses;
} SearchAxis;

/* NULL if --find has no such choice. */
const SearchAxis *search_axis_find(const char *option);

double search_axis_value(const SearchAxis *axis, int64_t index);
/* The index nearest to a value above 0. */
int64_t search_axis_index(const SearchAxis *axis, double value);
/* The index that is `factor` times as hard, or as easy if that is under 1. It is never the same. */
int64_t search_axis_step(const SearchAxis *axis, int64_t index, double factor);

/* "4 replicas", "2.5 times the rate". */
NEVER_NULL const char *search_axis_phrase(Arena *arena, const SearchAxis *axis, double value);
/* The value alone. */
NEVER_NULL const char *search_axis_show(Arena *arena, const SearchAxis *axis, double value);

#endif
