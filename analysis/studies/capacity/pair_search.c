#include "analysis/studies/capacity/pair_search.h"

#include <math.h>

#include "analysis/studies/capacity/search.h"

/* The sizes at which one count varies. */
typedef struct {
    const PairSearch *search;
    FleetSize size;
    bool varies_prefillers;
} SizeLine;

static bool try_on_line(void *context, Tried *tried, KvsimError *error)
{
    const SizeLine *line = context;
    FleetSize size = line->size;
    *(line->varies_prefillers ? &size.prefillers : &size.replicas) = -tried->index;
    return line->search->try_size(line->search->context, size, &tried->verdict, error);
}

/* The fewest that meet the SLO, up to the line's own count; or 0. */
static bool fewest_on_line(Arena *arena, SizeLine line, int64_t *fewest, KvsimError *error)
{
    const int64_t count = line.varies_prefillers ? line.size.prefillers : line.size.replicas;
    AxisSearch search = {.axis = search_axis_find("replicas"),
                         .easiest = -count,
                         .start = -count,
                         .hardest = -1,
                         .context = &line,
                         .try_index = try_on_line};
    const bool searched = axis_search_run(arena, &search, error);
    *fewest = search.answer != NULL ? -search.answer->index : 0;
    return searched;
}

static bool grow_until_met(const PairSearch *search, FleetSize *size, KvsimError *error)
{
    for (*size = search->start;;) {
        Verdict verdict;
        if (!search->try_size(search->context, *size, &verdict, error)) {
            return false;
        }
        if (verdict.misses == 0) {
            return true;
        }
        if (MIN(size->replicas, size->prefillers) >= search->max_count) {
            *size = (FleetSize){0};
            return true;
        }
        *size = (FleetSize){MIN(2 * size->replicas, search->max_count),
                            MIN(2 * size->prefillers, search->max_count)};
    }
}

/* The most decoders that cost less than `best`, with that many prefillers. */
static int64_t affordable_decoders(const PairSearch *search, FleetSize best, int64_t prefillers)
{
    const double decoders = (double)best.replicas + (double)(best.prefillers - prefillers) *
                                                        search->prefiller_cost /
                                                        search->decoder_cost;
    return (int64_t)MIN(ceil(decoders - 1e-9) - 1, (double)search->max_count);
}

bool pair_search_run(Arena *arena, const PairSearch *search, FleetSize *found, KvsimError *error)
{
    if (!grow_until_met(search, found, error) || found->replicas == 0) {
        return found->replicas == 0;
    }
    const FleetSize plenty = {MIN(2 * found->replicas, search->max_count),
                              MIN(2 * found->prefillers, search->max_count)};
    FleetSize fewest = {0};
    if (!fewest_on_line(arena, (SizeLine){search, {found->replicas, plenty.prefillers}, false},
                        &fewest.replicas, error) ||
        !fewest_on_line(arena, (SizeLine){search, {plenty.replicas, found->prefillers}, true},
                        &fewest.prefillers, error)) {
        return false;
    }
    /* More of one kind can cost hits, so neither bound is sure: one less is tried too. */
    for (FleetSize size = {.prefillers = MAX(1, fewest.prefillers - 1)};
         size.prefillers <= search->max_count; size.prefillers++) {
        size.replicas = affordable_decoders(search, *found, size.prefillers);
        if (size.replicas < MAX(1, fewest.replicas - 1)) {
            break;
        }
        if (!fewest_on_line(arena, (SizeLine){search, size, false}, &size.replicas, error)) {
            return false;
        }
        *found = size.replicas > 0 ? size : *found;
    }
    return true;
}
