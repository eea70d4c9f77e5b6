#include "analysis/common/working_set.h"

#include <math.h>

#include "sim/base/numbers.h"

enum {
    PRECISION = 200,   /* one part in this */
    GUIDED_REPLAYS = 6 /* after which the estimate is plainly no help, and the search halves */
};

typedef struct {
    CachePoint low, high; /* one misses the target and the other reaches it */
} CapacityBracket;

/* Capacities are tried on a fixed grid, so that the answer does not depend on the path to it. The
 * grid is where a bisection from LRU's answer would end. This is the cell that holds `blocks`. */
static CapacityBracket grid_cell(const WorkingSetSearch *search, int64_t blocks)
{
    int64_t low = 0;
    int64_t high = search->ceiling.blocks;
    int64_t guess =
        MAX(1, MIN(lru_curve_working_set(search->lru, search->target_hit_rate), high - 1));
    while (high - low > MAX(1, high / PRECISION)) {
        *(guess >= blocks ? &high : &low) = guess;
        guess = MIN(low + (high - low) / 2, 2 * guess);
    }
    return (CapacityBracket){{.blocks = low}, {.blocks = high}};
}

static double log_lru_blocks(const WorkingSetSearch *search, double hit_rate)
{
    const double share = MIN(1, share_of(hit_rate, search->ceiling.hit_rate));
    return log1p(
        (double)lru_curve_working_set(search->lru, share * lru_curve_ceiling(search->lru)));
}

/* A policy's curve is nearly straight when plotted against the blocks that LRU would need. */
static int64_t estimate(const WorkingSetSearch *search, const CapacityBracket *known, int replays)
{
    const double from = log_lru_blocks(search, known->low.hit_rate);
    const double to = log_lru_blocks(search, known->high.hit_rate);
    const double share =
        replays < GUIDED_REPLAYS && to > from
            ? (log_lru_blocks(search, search->target_hit_rate) - from) / (to - from)
            : 0.5;
    const double low = log1p((double)known->low.blocks);
    const double blocks = expm1(low + share * (log1p((double)known->high.blocks) - low));
    return MAX(known->low.blocks + 1, MIN(llround(blocks), known->high.blocks));
}

static CapacityBracket first_bracket(const WorkingSetSearch *search)
{
    CapacityBracket known = {.high = search->ceiling};
    for (size_t i = 0; i < search->known_count; i++) {
        const CachePoint *point = &search->known[i];
        if (point->hit_rate >= search->target_hit_rate && point->blocks < known.high.blocks) {
            known.high = *point;
        }
    }
    for (size_t i = 0; i < search->known_count; i++) {
        const CachePoint *point = &search->known[i];
        if (point->blocks < known.high.blocks && point->blocks > known.low.blocks) {
            known.low = *point;
        }
    }
    return known;
}

bool working_set_find(const WorkingSetSearch *search, int64_t *blocks, KvsimError *error)
{
    CapacityBracket known = first_bracket(search);
    for (int replays = 0;; replays++) {
        const CapacityBracket cell = grid_cell(search, estimate(search, &known, replays));
        CachePoint point =
            cell.high.blocks < known.high.blocks || cell.low.blocks <= known.low.blocks ? cell.high
                                                                                        : cell.low;
        if (point.blocks == known.high.blocks) {
            break;
        }
        if (!search->replay(search->context, &point, error)) {
            return false;
        }
        const bool reaches = point.hit_rate >= search->target_hit_rate;
        if (!reaches && point.blocks > known.high.blocks) {
            break; /* the hit rate dips just above a known capacity, which then stands */
        }
        *(reaches ? &known.high : &known.low) = point;
    }
    *blocks = known.high.blocks;
    return true;
}
